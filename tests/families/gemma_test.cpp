// What Gemma's fixtures do not show by their logits alone.
#include <algorithm>
#include <array>
#include <tuple>

#include "helpers/testing.hpp"
#include "model/config.hpp"
#include "models/reference.hpp"
#include "support/json.hpp"

namespace ck::test {
namespace {

Decoder gemma_from(const std::string& type, const std::string& keys) {
  return read_config(Json::parse(
      fmt::format(R"({{"model_type": "{}"{}{}}})", type, keys.empty() ? "" : ", ", keys), "config.json"));
}

const Attention& attention_of(const Decoder& decoder, size_t layer) {
  return std::get<Attention>(decoder.layers.at(layer).mixer);
}

/// Gemma 4 E4B as it is published, but for what is the default.
constexpr const char* e4b_config = R"({"model_type": "gemma4", "dtype": "bfloat16", "text_config": {
    "hidden_size": 2560, "intermediate_size": 10240, "num_hidden_layers": 42, "num_key_value_heads": 2,
    "num_kv_shared_layers": 18, "final_logit_softcapping": 30.0}})";

}  // namespace

BOOST_AUTO_TEST_SUITE(gemma)

BOOST_AUTO_TEST_CASE(the_published_4b_config_scales_its_full_layers_alone) {
  const Decoder decoder =
      gemma_from("gemma3", R"("text_config": {"hidden_size": 2560, "intermediate_size": 10240,
      "model_type": "gemma3_text", "num_hidden_layers": 34, "sliding_window": 1024,
      "rope_scaling": {"factor": 8.0, "rope_type": "linear"}})");
  BOOST_TEST(decoder.vocab_size == 262208);
  BOOST_TEST(decoder.context_window == 131072);
  BOOST_TEST(decoder.tied_head);
  for (size_t layer = 0; layer < 34; ++layer) {
    const Attention& attention = attention_of(decoder, layer);
    const bool full = layer % 6 == 5;
    BOOST_TEST((Shape{attention.heads, attention.kv_heads, attention.head_dim} == Shape{8, 4, 256}));
    BOOST_TEST(attention.window == (full ? 0 : 1024));
    BOOST_TEST(attention.scale.value() == 1.0 / 16);
    BOOST_TEST(attention.rope->theta == (full ? 1e6 : 1e4));
    BOOST_TEST((attention.rope->divisors == std::vector<double>(full ? 128 : 0, 8)));
  }
}

BOOST_AUTO_TEST_CASE(gemma_4_has_the_defaults_of_transformers) {
  for (const auto& [type, window, inputs] :
       {std::tuple{"gemma4", 512, true}, std::tuple{"gemma4_unified", 1024, false}}) {
    const Decoder decoder = gemma_from(type, R"("text_config": {"num_hidden_layers": 8})");
    BOOST_TEST(decoder.layer_inputs.has_value() == inputs);
    BOOST_TEST(attention_of(decoder, 6).window == window);
    BOOST_TEST(attention_of(decoder, 6).head_dim == 256);
    const Attention& last = attention_of(decoder, 7);
    BOOST_TEST((Shape{last.window, last.head_dim, last.kv_heads} == Shape{0, 512, 4}));
    BOOST_TEST(std::ranges::count(last.rope->divisors, 1.0) == 64);
    BOOST_TEST(std::ranges::count(last.rope->divisors, Rope::still) == 192);
  }
}

BOOST_AUTO_TEST_CASE(what_cannot_be_computed_is_refused) {
  const std::vector<std::array<const char*, 3>> cases{
      {"gemma4_text", R"("use_bidirectional_attention": "all")", "bidirectional attention is not supported"},
      {"gemma3_text", R"("attn_logit_softcapping": 50)", "a cap on attention's scores is not supported"},
      {"gemma3_text", R"("sliding_window": null)", "sliding_window is null"},
      {"gemma3_text", R"("rope_parameters": {"rope_theta": 5})", "rope_theta"},
      {"gemma3_text", R"("per_layer_config": {"0": {"head_dim": 8}})", "differ by layer"},
      {"gemma4_text", R"("per_layer_config": {"30": {"head_dim": 8}})", "there is no such layer"},
      {"gemma4_text", R"("per_layer_config": {"05": {"hidden_size": 8}})", "hidden_size"},
      {"gemma4_text", R"("per_layer_config": {"05": {"num_key_value_heads": 3}})", "3 does not divide"},
      {"gemma4_text", R"("global_head_dim": 7)", "RoPE needs an even number"},
      {"gemma4_text", R"("num_kv_shared_layers": 25)", "no earlier layer of its type"},
      {"gemma4_text", R"("num_kv_shared_layers": 30)", "no earlier layer of its type"},
      {"gemma4_text", R"("enable_moe_block": true)", "num_experts"},
  };
  for (const auto& entry : cases) BOOST_TEST(fails_with(entry[2], [&] { gemma_from(entry[0], entry[1]); }));
}

BOOST_AUTO_TEST_CASE(a_prompt_takes_one_row_through_the_layers_that_share_a_cache) {
  const TempDir folder;
  const auto engine =
      engine_for(open_model(folder.write("config.json", e4b_config)), usable_backends().front());
  const auto plan_of = [&](bool outputs) {
    return engine->plan({{Mode::prefill, {{names::tokens, 512}, {names::context, 4096}}, outputs}});
  };
  const Plan last_chunk = plan_of(true);
  int readers = 0;
  for (size_t i = 0; i < last_chunk.nodes.size(); ++i) {
    const Node& node = last_chunk.graph.nodes[i];
    if (node.layer >= 24) BOOST_TEST(last_chunk.nodes[i].op.loop_extents()[0] == 1, node.name);
    if (node.op != "shared_attention") continue;
    ++readers;
    BOOST_TEST(node.bound("k_cache") == (node.layer % 6 == 5 ? "layers.23.k_cache" : "layers.22.k_cache"));
  }
  BOOST_TEST(readers == 18);
  BOOST_TEST(plan_of(false).graph.nodes.back().layer == 23);
  BOOST_TEST_MESSAGE(last_chunk.memory.total(Arena::activations) << " + " << last_chunk.shared_bytes);
  BOOST_TEST(last_chunk.memory.total(Arena::activations) + last_chunk.shared_bytes < 100'000'000);
}

BOOST_AUTO_TEST_CASE(a_capped_head_is_kept_more_precise_than_q4_0) {
  const TempDir folder;
  const Graph graph = open_model(folder.write("config.json", e4b_config), {.dtype = DType::q4_0}).graph;
  BOOST_TEST((BufferIndex(graph).at("embedding.weight").dtype == DType::q8_0));
  BOOST_TEST((BufferIndex(graph).at("layers.0.q.weight").dtype == DType::q4_0));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
