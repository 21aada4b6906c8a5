#include <set>

#include "helpers/testing.hpp"
#include "model/model.hpp"
#include "ops/precision.hpp"
#include "support/error.hpp"

namespace ck::test {
namespace {

Graph graph_of_config(std::string_view keys, std::optional<DType> dtype) {
  const TempDir folder;
  return open_model(folder.write("config.json", fmt::format("{{{}}}", keys)), {.dtype = dtype}).graph;
}

std::set<int> layers_with(const Graph& graph, std::string_view part, DType dtype) {
  std::set<int> layers;
  for (const Buffer& buffer : graph.buffers) {
    if (buffer.name.ends_with(fmt::format(".{}.weight", part)) && buffer.dtype == dtype)
      layers.insert(buffer.layer);
  }
  return layers;
}

std::string_view dtype_of_part(const Graph& graph, const std::string& part) {
  return name_of(BufferIndex(graph).at(part + ".weight").dtype);
}

constexpr std::string_view smollm2_135m =
    R"("model_type": "llama", "hidden_size": 576, "intermediate_size": 1536,
    "num_hidden_layers": 30, "num_attention_heads": 9, "num_key_value_heads": 3, "tie_word_embeddings": true)";

}  // namespace

BOOST_AUTO_TEST_SUITE(mixes)

BOOST_AUTO_TEST_CASE(a_mix_is_named_as_in_llama_quantize) {
  BOOST_TEST((parse_weight_dtype("Q4_K_M") == DType::q4_k && parse_weight_dtype("q4_k") == DType::q4_k));
  BOOST_TEST((parse_weight_dtype("q5_k_m") == DType::q5_k && parse_weight_dtype("F16") == DType::fp16));
  for (const char* name : {"q4_k_s", "q6_k_m", "q5_0", "int32", ""})
    BOOST_TEST(!parse_weight_dtype(name), name);
}

BOOST_AUTO_TEST_CASE(smollm2_has_the_types_that_llama_quantize_gives_it) {
  const std::set more{0, 1, 2, 5, 8, 11, 14, 17, 20, 23, 26, 27, 28, 29};
  for (const auto& [main, shorter] : {std::pair(DType::q4_k, DType::q5_0), {DType::q5_k, DType::q5_1}}) {
    const Graph graph = graph_of_config(smollm2_135m, main);
    BOOST_TEST(layers_with(graph, "down", DType::q6_k) == more);
    BOOST_TEST(layers_with(graph, "down", main).size() == 16U);
    BOOST_TEST(layers_with(graph, "v", DType::q8_0) == more);
    BOOST_TEST(layers_with(graph, "v", shorter).size() == 16U);
    for (const char* part : {"q", "k", "attention_out", "gate", "up"})
      BOOST_TEST(layers_with(graph, part, shorter).size() == 30U);
    BOOST_TEST(dtype_of_part(graph, "embedding") == "q8_0");
    BOOST_TEST(dtype_of_part(graph, "head") == "q8_0");
  }
}

BOOST_AUTO_TEST_CASE(only_for_a_file_does_q4_0_have_a_head_of_q6_k) {
  Graph graph = graph_of_config(R"("model_type": "llama", "num_hidden_layers": 2)", DType::q4_0);
  BOOST_TEST(dtype_of_part(graph, "head") == "q8_0");
  set_mixed_dtypes(graph, DType::q4_0);
  BOOST_TEST(dtype_of_part(graph, "head") == "q6_k");
  BOOST_TEST(dtype_of_part(graph, "embedding") == "q4_0");
  BOOST_TEST(dtype_of_part(graph, "layers.1.down") == "q4_0");
}

BOOST_AUTO_TEST_CASE(the_parts_of_one_tensor_have_one_type) {
  const Graph graph = graph_of_config(R"("model_type": "gpt2")", DType::q4_k);
  for (const char* part : {"q", "k", "v"})
    BOOST_TEST(layers_with(graph, part, DType::q6_k) == (std::set{0, 3, 6, 9, 10, 11}));
}

BOOST_AUTO_TEST_CASE(eight_experts_and_eighty_layers_give_attention_more_bits) {
  const Graph mixtral = graph_of_config(R"("model_type": "mixtral", "num_hidden_layers": 8)", DType::q4_k);
  BOOST_TEST(layers_with(mixtral, "expert_down", DType::q6_k) == (std::set{0, 3, 6, 7}));
  for (const auto& [part, dtype] : {std::pair("k", DType::q8_0),
                                    {"v", DType::q8_0},
                                    {"attention_out", DType::q5_k},
                                    {"expert_up", DType::q4_k},
                                    {"router", DType::fp32}})
    BOOST_TEST(layers_with(mixtral, part, dtype).size() == 8U, part);
  const Graph deep = graph_of_config(
      R"("model_type": "llama", "num_hidden_layers": 80, "num_key_value_heads": 8)", DType::q4_k);
  BOOST_TEST(layers_with(deep, "v", DType::q5_k).size() == 40U);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
