// Whole models on the wide backends.
#include <numeric>
#include <set>
#include <sstream>

#include "formats/safetensors.hpp"
#include "helpers/tensors.hpp"
#include "helpers/testing.hpp"
#include "host/cpu.hpp"
#include "model/model.hpp"
#include "models/models.hpp"
#include "runtime/sequence.hpp"

namespace ck {
namespace {

Engine load(const std::string& model, DType dtype, const std::string& backend) {
  Model opened = open_model(test::fixture("models/" + model).string(), {.dtype = dtype});
  return {std::move(opened.graph), opened.weights, select_backends(backend, true)};
}

/// The logits of the fixture's prompt, of which the last three tokens are decoded one by one.
std::vector<float> logits_of(const std::string& model, DType dtype, const std::string& backend, int threads) {
  const Tensor prompt = read_tensors(test::fixture("models/" + model + "/expected.safetensors")).at("prompt");
  std::span tokens = test::values_of<int32_t>(prompt);
  Engine engine = load(model, dtype, backend);
  Sequence sequence(engine, {.threads = threads});
  std::vector<float> logits;
  while (!tokens.empty()) {
    const size_t count = tokens.size() > 3 ? std::min<size_t>(tokens.size() - 3, sequence.chunk()) : 1;
    std::ranges::copy(sequence.step(tokens.first(count), Logits::all), std::back_inserter(logits));
    tokens = tokens.subspan(count);
  }
  return logits;
}

Plan plan_for(Engine& engine, int64_t tokens) {
  Sequence sequence(engine, {.threads = 1});
  return sequence.session().plan(sequence.lowering_for(tokens, Logits::last));
}

std::set<std::string> kernels_of(const Plan& plan) {
  std::set<std::string> kernels;
  for (const PlannedNode& planned : plan.nodes) kernels.insert(planned.kernel.chosen->kernel->name);
  return kernels;
}

auto needs(ck_features features) {
  return boost::unit_test::precondition([features](boost::unit_test::test_unit_id /*test*/) {
    boost::test_tools::assertion_result met((detect_host().features & features) == features);
    met.message() << "it needs " << describe_features(features);
    return met;
  });
}

BOOST_AUTO_TEST_SUITE(wide_models)

BOOST_AUTO_TEST_CASE(auto_never_picks_an_emulated_backend) {
  for (const auto& backend : select_backends().backends) BOOST_TEST(!backend->name.ends_with("-emulated"));
}

// The optimiser may drop the stores that fill one on the stack. The layout is that of LDTILECFG in Intel's
// manual.
BOOST_AUTO_TEST_CASE(the_real_amx_library_holds_its_tile_configuration_as_a_constant) {
  std::string config(64, '\0');
  config[0] = 1;
  for (int tile = 0; tile < 8; ++tile) {
    config[16 + 2 * tile] = 64;
    config[48 + tile] = 16;
  }
  const std::string library = test::content_of(backend_folders().front() / "amx.so");
  BOOST_TEST(library.find(config) != std::string::npos);
}

// Few machines can execute these, so their source is read.
BOOST_AUTO_TEST_CASE(tile_instructions_that_touch_memory_tell_the_compiler) {
  std::istringstream source(test::content_of(CKERNEL_TILE_ISA));
  int found = 0;
  for (std::string statement; std::getline(source, statement, ';');) {
    for (const char* instruction : {"\"ldtilecfg", "\"tileloadd", "\"tilestored"}) {
      if (statement.find(instruction) == std::string::npos) continue;
      BOOST_TEST(test::contains(statement, "\"memory\""));
      ++found;
    }
  }
  BOOST_TEST(found == 4);
}

BOOST_AUTO_TEST_CASE(amx_fuses_a_bf16_model_and_keeps_one_copy_of_a_tied_head) {
  Engine engine = load("llama", DType::bf16, "amx-emulated");
  for (const int64_t tokens : {1, 40}) {
    const Plan plan = plan_for(engine, tokens);
    const std::set<std::string> kernels = kernels_of(plan);
    for (const std::string op : {"embedding", "qkv_linear", "linear", "gated_linear"}) {
      BOOST_TEST((kernels.contains("tile_" + op) && !kernels.contains(op)), op);
    }
    BOOST_TEST(kernels.contains(tokens == 1 ? "tile_paged_decode_attention" : "tile_paged_attention"));
    std::set<std::string> residents;
    for (const Resident& resident : plan.residents)
      BOOST_TEST(residents.insert(resident.operand.buffer).second);
  }
}

BOOST_AUTO_TEST_CASE(bf16_vectors_keep_one_copy_of_a_tied_head_and_give_the_same_bits_in_any_batch) {
  Model model = open_model(test::fixture("models/llama").string(), {.dtype = DType::bf16});
  BackendSet backends = select_backends("avx512-bf16-emulated");
  backends.only_batch_invariant = true;
  backends.host.l2_bytes = 16 << 10;  // Many rows then take several blocks of depth, and one row does not.
  Engine engine(std::move(model.graph), model.weights, backends);
  const Plan plan = plan_for(engine, 40);
  for (const std::string op : {"embedding", "qkv_linear", "linear", "gated_linear"})
    BOOST_TEST((kernels_of(plan).contains("bf16_" + op) && !kernels_of(plan).contains(op)), op);
  std::set<std::string> residents;
  for (const Resident& resident : plan.residents)
    BOOST_TEST(residents.insert(resident.operand.buffer).second);

  std::vector<int32_t> tokens(23);
  std::iota(tokens.begin(), tokens.end(), 1);
  Sequence whole(engine, {.threads = 1});
  const std::vector<float> expected = test::all_logits(whole, tokens);
  for (const int64_t chunk : {1, 4, 7}) {
    Sequence cut(engine, {.threads = 3, .chunk = chunk});
    BOOST_TEST((test::all_logits(cut, tokens) == expected), chunk);
  }
}

BOOST_AUTO_TEST_CASE(amx_dequantises_weights_only_for_long_prompts) {
  Model model = open_model(test::fixture("gguf/models/llama3/model.gguf").string(), {.dtype = DType::q8_0});
  Engine engine(std::move(model.graph), model.weights, select_backends("amx-emulated", true));
  BOOST_TEST(kernels_of(plan_for(engine, 48)).contains("dequantizing_qkv_linear"));
  for (const int64_t tokens : {1, 47})
    BOOST_TEST(kernels_of(plan_for(engine, tokens)).contains("vnni_qkv_linear"));
}

BOOST_AUTO_TEST_CASE(amx_gives_the_same_bits_on_any_number_of_threads) {
  BOOST_TEST((logits_of("mistral", DType::bf16, "amx-emulated", 1) ==
              logits_of("mistral", DType::bf16, "amx-emulated", 5)));
}

BOOST_AUTO_TEST_CASE(amx_leaves_an_fp32_model_to_the_vector_kernels) {
  BOOST_TEST((logits_of("llama", DType::fp32, "amx-emulated", 2) ==
              logits_of("llama", DType::fp32, "avx512-emulated", 2)));
}

// There is no such test for amx: Intel does not promise that hardware sums as its pseudocode does.
BOOST_AUTO_TEST_CASE(avx512_gives_the_bits_of_its_model,
                     *needs(CK_CPU_AVX512F | CK_CPU_AVX512BW | CK_CPU_AVX512DQ | CK_CPU_AVX512VL)) {
  const test::ScopedEnv without_bf16("CKERNEL_MAX_ISA", "avx512_vnni");
  for (const char* model : {"llama", "gpt2", "mistral"}) {
    for (const DType dtype : {DType::fp32, DType::bf16, DType::fp16}) {
      BOOST_TEST((logits_of(model, dtype, "avx512", 2) == logits_of(model, dtype, "avx512-emulated", 2)),
                 model << " in " << name_of(dtype));
    }
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace ck
