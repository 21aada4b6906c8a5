// ckrun on older CPUs. QEMU raises SIGILL on any instruction that the CPU it emulates lacks.
#include <fmt/format.h>

#include "formats/safetensors.hpp"
#include "helpers/command.hpp"
#include "helpers/tensors.hpp"
#include "helpers/testing.hpp"
#include "support/json.hpp"

namespace ck {
namespace {

boost::test_tools::assertion_result has_qemu(boost::unit_test::test_unit_id /*test*/) {
  boost::test_tools::assertion_result found(fs::exists(CKERNEL_QEMU));
  found.message() << "it needs qemu-x86_64";
  return found;
}

std::vector<int32_t> expected(const char* name) {
  const Tensor tensor = read_tensors(test::fixture("models/llama/expected.safetensors")).at(name);
  const std::span<const int32_t> tokens = test::values_of<int32_t>(tensor);
  return {tokens.begin(), tokens.end()};
}

test::Outcome generate_on(const std::string& cpu, const std::string& backend) {
  const test::ScopedEnv no_cap("CKERNEL_MAX_ISA", nullptr);
  return test::run({CKERNEL_QEMU, "-cpu", cpu, test::program("ckrun"), test::fixture("models/llama").string(),
                    "--backend=" + backend, fmt::format("--tokens={}", fmt::join(expected("prompt"), ",")),
                    fmt::format("--max-tokens={}", expected("greedy").size()), "--temperature=0", "--explain",
                    "--json"});
}

void check_generation(const std::string& cpu, const std::string& backend, const std::string& chosen) {
  const test::Outcome outcome = generate_on(cpu, backend);
  BOOST_REQUIRE_MESSAGE(outcome.code == 0, cpu << ": " << outcome.err);
  const Json result = Json::parse(outcome.out, cpu);
  std::vector<int32_t> tokens;
  for (const Json& token : result.at("tokens").items())
    tokens.push_back(static_cast<int32_t>(token.integer()));
  BOOST_TEST(tokens == expected("greedy"), boost::test_tools::per_element());
  for (const char* mode : {"prefill", "decode"}) {
    const std::vector<Json> nodes = result.at("explain").at(mode).items();
    BOOST_TEST(!nodes.empty());
    for (const Json& node : nodes) BOOST_TEST(test::contains(node.at("kernel").string(), chosen + "."));
  }
}

BOOST_AUTO_TEST_SUITE(old_cpus, *boost::unit_test::precondition(has_qemu))

BOOST_AUTO_TEST_CASE(nehalem_runs_a_model_on_scalar) { check_generation("Nehalem", "auto", "scalar"); }
BOOST_AUTO_TEST_CASE(haswell_runs_a_model_on_avx2) { check_generation("Haswell", "auto", "avx2"); }
BOOST_AUTO_TEST_CASE(avx2_is_not_used_where_its_registers_are_not_saved) {
  check_generation("Haswell,-xsave", "auto", "scalar");
}

BOOST_AUTO_TEST_CASE(haswell_multiplies_quantised_weights_without_vnni) {
  const test::ScopedEnv no_cap("CKERNEL_MAX_ISA", nullptr);
  const test::Outcome outcome =
      test::run({CKERNEL_QEMU, "-cpu", "Haswell", test::program("ckrun"),
                 test::fixture("gguf/models/llama3/model.gguf").string(), "--dtype=q4_0",
                 "--tokens=1,2,3,4,5,6,7", "--max-tokens=2", "--explain", "--json"});
  BOOST_REQUIRE_MESSAGE(outcome.code == 0, outcome.err);
  BOOST_TEST(test::contains(outcome.out, "avx2.vnni_gated_linear: it needs avx_vnni"));
}

BOOST_AUTO_TEST_CASE(the_emulated_kernels_need_no_feature) {
  check_generation("Nehalem", "amx-emulated", "amx-emulated");
}

BOOST_AUTO_TEST_CASE(a_backend_that_the_cpu_lacks_exits_with_3) {
  const std::array<std::string, 3> cases[] = {{"Nehalem", "avx2", "avx2 fma f16c"},
                                              {"Nehalem", "amx", "amx_tile amx_bf16"},
                                              {"Haswell", "avx512", "avx512f avx512bw avx512dq avx512vl"},
                                              {"Haswell", "amx", "avx512_bf16 amx_tile amx_bf16"}};
  for (const auto& [cpu, backend, missing] : cases) {
    const test::Outcome outcome = generate_on(cpu, backend);
    BOOST_TEST(outcome.code == 3);
    BOOST_TEST(test::contains(outcome.err, missing));
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace ck
