// Models in GGUF files. tools/fixtures/make_gguf_fixtures.py writes the files.
#include <algorithm>
#include <cmath>
#include <random>

#include "helpers/gguf_bytes.hpp"
#include "helpers/testing.hpp"
#include "ir/graph_json.hpp"
#include "ir/structure.hpp"
#include "model/gguf/architecture.hpp"
#include "model/model.hpp"
#include "ops/precision.hpp"
#include "support/error.hpp"

namespace ck::test {
namespace {

using gguf::ValueType;
using namespace gguf_bytes;

fs::path tiny(std::string_view name) { return fixture("gguf/models") / name / "model.gguf"; }

DType dtype_in(const Graph& graph, std::string_view buffer) { return BufferIndex(graph).at(buffer).dtype; }

}  // namespace

BOOST_AUTO_TEST_SUITE(gguf_files)

BOOST_AUTO_TEST_CASE(a_graph_keeps_each_tensors_type_and_finds_its_file_again) {
  const Model model = open_model(tiny("llama_k"));
  BOOST_TEST((dtype_in(model.graph, "embedding.weight") == DType::q4_k));
  BOOST_TEST((dtype_in(model.graph, "head.weight") == DType::q6_k));
  BOOST_TEST((dtype_in(model.graph, "layers.0.k_cache") == DType::fp16));
  const TempDir dir;
  write_graph(model.graph, dir.path() / "graph.json");
  const Model again = open_model(dir.path() / "graph.json");
  BOOST_TEST((again.graph == model.graph && again.weights && again.folder == model.folder));
  BOOST_TEST((open_model(dir.write("no-extension", content_of(tiny("llama_k")))).graph.buffers ==
              model.graph.buffers));
  BOOST_TEST(fails_with("name it as MODEL",
                        [] { open_model(fixture("models/llama"), {.weights = tiny("llama_k")}); }));
}

BOOST_AUTO_TEST_CASE(only_llama_has_its_rows_reordered_and_k_by_its_own_heads) {
  const auto heads = [](const char* model, const char* weight) {
    const Graph graph = open_model(tiny(model)).graph;
    return BufferIndex(graph).at(weight).source->interleaved_heads;
  };
  BOOST_TEST(heads("llama3", "layers.1.q.weight") == 4);
  BOOST_TEST(heads("llama3", "layers.1.k.weight") == 2);
  BOOST_TEST(heads("llama3", "layers.1.v.weight") == 0);
  BOOST_TEST(heads("qwen2", "layers.1.q.weight") == 0);
}

BOOST_AUTO_TEST_CASE(a_damaged_header_is_refused_with_its_cause) {
  struct Damage {
    /// The new bytes go this far after the end of this text.
    std::string_view after;
    size_t offset;
    std::string bytes;
    std::string_view message;
  };
  constexpr uint64_t huge = uint64_t{1} << 62;
  constexpr std::string_view tensor = "blk.0.attn_q.weight";
  const std::vector<Damage> damages{
      {"", 0, "GGML", "not a GGUF file"},
      {"GGUF", 0, bytes_of(1U), "version 1 is not supported"},
      {"GGUF", 0, bytes_of(3U << 24), "big-endian"},
      {"GGUF", 4, bytes_of(huge), "the number of tensors is"},
      {"GGUF", 12, bytes_of(~uint64_t{0}), "the number of keys is"},
      {"GGUF", 20, bytes_of(huge), "the length of a string is"},
      {"GGUF", 20, bytes_of(uint64_t{90'000'000}), "past the end of the file"},
      {"general.architecture", 12, "gemma", "the architecture \"gemma\" is not supported"},
      {"general.alignment", 0, bytes_of(13U), "there is no value type 13"},
      {"general.alignment", 0, bytes_of(9U) + nested_lists(9), "nested more than 8 deep"},
      {"general.alignment", 0, bytes_of(9U) + bytes_of(10U) + bytes_of(huge), "the length of the list is"},
      {"general.alignment", 4, bytes_of(0U), "general.alignment: expected a whole number from 1"},
      {"general.alignment", 4, bytes_of(12U), "a multiple of 8"},
      {"llama.block_count", 4, bytes_of(~0U), "llama.block_count: expected a whole number from 1 to 4096"},
      {"llama.block_count", 4, bytes_of(1U), "unused"},
      {tensor, 0, bytes_of(5U), "the number of axes is 5"},
      {tensor, 4, bytes_of(huge) + bytes_of(huge), "too large"},
      {tensor, 4, bytes_of(uint64_t{48}), "not whole Q4_0 blocks"},
      {tensor, 20, bytes_of(34U), "'blk.0.attn_q.weight' is TQ1_0, which is not supported"},
      {tensor, 20, bytes_of(999U), "is of type 999"},
      {tensor, 24, bytes_of(uint64_t{32}), "not a multiple of 128"},
      {tensor, 24, bytes_of(uint64_t{0}), "overlaps"},
      {tensor, 24, bytes_of(huge), "past the end of the file"},
      {"blk.0.attn_", 0, "k", "it is there twice"},
  };
  const TempDir dir;
  for (const auto& [after, offset, bytes, message] : damages) {
    std::string content = content_of(tiny("llama_v2"));
    content.replace(content.find(after) + after.size() + offset, bytes.size(), bytes);
    BOOST_TEST(fails_with(message, [&] { open_model(dir.write("bad.gguf", content)); }));
  }
}

BOOST_AUTO_TEST_CASE(random_damage_gives_a_sound_graph_or_an_error_that_names_the_file) {
  const std::string original = content_of(tiny("llama3"));
  const auto header = gguf::File::read(tiny("llama3")).tensors.at("token_embd.weight").offset;
  const TempDir dir;
  std::mt19937 random(1);
  for (int trial = 0; trial < 400; ++trial) {
    std::string content = original;
    if (trial % 4 == 0) {
      content.resize(random() % (trial % 8 == 0 ? header : content.size() - 32));
    } else {
      content[random() % header] = static_cast<char>(random());
    }
    try {
      check_structure(open_model(dir.write("bad.gguf", content)).graph);
      BOOST_TEST(content.size() == original.size());
    } catch (const Error& error) {
      BOOST_TEST(contains(error.what(), "bad.gguf"));
    }
  }
}

BOOST_AUTO_TEST_CASE(a_setting_is_applied_or_refused) {
  const auto with = [](gguf::Entry entry) {
    gguf::File file = gguf::File::read(tiny("mistral"));
    const std::string key = entry.key;
    file.metadata.entries[key] = std::move(entry);
    return gguf::read_decoder(file);
  };
  const std::vector<std::pair<gguf::Entry, std::string_view>> refusals{
      {{"llama.expert_count", ValueType::u32, false, bytes_of(8U)},
       "llama.expert_count: this setting is not"},
      {{"llama.logit_scale", ValueType::f32, false, bytes_of(0.5F)},
       "llama.logit_scale: this setting is not"},
      {{"llama.attention.causal", ValueType::boolean, false, bytes_of(false)}, "bidirectional"},
      {{"llama.attention.causal", ValueType::boolean, false, "\2"}, "expected true or false"},
      {{"llama.rope.dimension_count", ValueType::u32, false, bytes_of(4U)}, "partial rotary"},
      {{"llama.attention.value_length", ValueType::u32, false, bytes_of(4U)}, "another length"},
      {{"llama.attention.head_count_kv", ValueType::u8, true, "\1\2"}, "differ by layer"},
      {{"llama.attention.head_count_kv", ValueType::u8, false, "\3"}, "does not divide"},
      {{"llama.rope.scaling.type", ValueType::string, false, text_of("longrope")},
       "LongRoPE needs the tensors"},
      {{"llama.rope.scaling.type", ValueType::string, false, text_of("dynamic")}, "\"dynamic\" is not"},
      {{"llama.context_length", ValueType::string, false, text_of("8")}, "expected a number"},
      {{"general.type", ValueType::string, false, text_of("adapter")}, "\"adapter\""},
  };
  for (const auto& refusal : refusals) BOOST_TEST(fails_with(refusal.second, [&] { with(refusal.first); }));
  BOOST_TEST(with({"llama.expert_count", ValueType::u32, false, bytes_of(0U)}).norm.eps == 1e-6);
  const auto attention_with = [&](const gguf::Entry& entry) {
    return std::get<Attention>(with(entry).layers[1].mixer);
  };
  BOOST_TEST(attention_with({"llama.attention.head_count_kv", ValueType::u8, true, "\1\1"}).kv_heads == 1);
  BOOST_TEST(*attention_with({"llama.attention.scale", ValueType::f32, false, bytes_of(0.1F)}).scale == 0.1);
  BOOST_TEST(attention_with({"llama.rope.scaling.attn_factor", ValueType::f64, false, bytes_of(1.5)})
                 .rope->magnitude == 1.5);
}

BOOST_AUTO_TEST_CASE(any_part_of_a_split_model_opens_it_if_all_are_there) {
  const TempDir dir;
  fs::copy(fixture("gguf/models/llama_split"), dir.path());
  const auto part = [&](int number) {
    return dir.path() / fmt::format("model-0000{}-of-00003.gguf", number);
  };
  BOOST_TEST((open_model(part(1)).graph.buffers == open_model(part(3)).graph.buffers));
  fs::rename(part(2), dir.path() / "renamed.gguf");
  BOOST_TEST(fails_with("model-00002-of-00003.gguf", [&] { open_model(part(1)); }));
  BOOST_TEST(fails_with("one of 3 parts", [&] { open_model(dir.path() / "renamed.gguf"); }));
  fs::copy(part(3), part(2));
  BOOST_TEST(fails_with("part 2 of 3", [&] { open_model(part(1)); }));
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(quantizing)

BOOST_AUTO_TEST_CASE(the_head_and_what_does_not_fit_are_kept_more_precise) {
  Graph graph = open_model(tiny("gpt2"), {.dtype = DType::fp32}).graph;
  graph.dimensions["intermediate"] = 40;
  set_weight_dtype(graph, DType::q4_0);
  const std::vector<std::tuple<const char*, DType, std::string_view>> expected{
      {"layers.0.up.weight", DType::q4_0, ""},
      {"layers.0.up.bias", DType::fp32, ""},
      {"layers.0.v_cache", DType::fp16, ""},
      {"layers.0.down.weight", DType::fp32, "rows of 40 are not whole q4_0 blocks of 32"},
      {"position_embedding.weight", DType::fp32, "positions"},
      {"head.weight", DType::q8_0, "output head"},
      {"embedding.weight", DType::q8_0, "output head"},
  };
  for (const auto& [name, dtype, note] : expected) {
    BOOST_TEST((dtype_in(graph, name) == dtype), name);
    BOOST_TEST(contains(BufferIndex(graph).at(name).note, note));
  }
  set_weight_dtype(graph, DType::bf16);
  BOOST_TEST(BufferIndex(graph).at("head.weight").note.empty());
  BOOST_TEST((dtype_in(open_model(tiny("mistral"), {.dtype = DType::q4_0}).graph, "embedding.weight") ==
              DType::q4_0));
}

BOOST_AUTO_TEST_CASE(only_whole_blocks_of_finite_weights_are_quantized) {
  const Graph graph = open_model(tiny("llama3")).graph;
  for (const auto& [name, message] : {std::pair("layers.0.q.weight", "not whole q4_k blocks of 256"),
                                      {"layers.0.q", "only a weight matrix"},
                                      {"final_norm.weight", "only a weight matrix"}}) {
    Graph edited = graph;
    std::ranges::find(edited.buffers, name, &Buffer::name)->dtype = DType::q4_k;
    BOOST_TEST(fails_with(message, [&] { check_structure(edited); }));
  }
  for (const float value : {std::nanf(""), -1e30F}) {
    std::vector<float> values(32, 1);
    values[7] = value;
    std::vector<std::byte> block(34);
    for (const DType dtype : {DType::q8_0, DType::q4_0}) {
      BOOST_TEST(fails_with("cannot be quantised",
                            [&] { convert(DType::fp32, values.data(), dtype, block.data(), 32); }));
    }
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
