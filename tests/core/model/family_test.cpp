#include "model/family.hpp"

#include <algorithm>
#include <set>

#include "helpers/testing.hpp"
#include "model/config.hpp"
#include "ops/validate.hpp"

namespace ck::test {

BOOST_AUTO_TEST_SUITE(families_and_blocks)

BOOST_AUTO_TEST_CASE(each_table_can_be_read_in_both_directions) {
  for (const Family& family : all_families()) {
    BOOST_TEST_INFO_SCOPE(family.name);
    for (const Part& part : family.parts) {
      if (part.gguf.empty() || part.safetensors.empty()) continue;
      BOOST_TEST(part.gguf.starts_with("blk.{}.") == (part.safetensors.find(".{}.") != std::string::npos),
                 part.name);
    }
    std::set<std::string> in_gguf;
    for (const auto& [name, stored] : family.stored_parts(Format::gguf))
      BOOST_TEST((in_gguf.insert(stored.name).second && !stored.transposed), name);
    for (const auto& [name, stored] : family.stored_parts(Format::safetensors)) {
      const std::string tensor = stored.in_layer(12) + ".weight";
      for (const std::string& spelling : spellings_of(tensor, family.body_prefix)) {
        if (name == "head" && spelling != tensor) continue;  // It has no prefix to leave out.
        const Part* part = family.part_with(spelling);
        BOOST_TEST((part != nullptr && part->safetensors == stored.name), spelling);
      }
    }
    BOOST_TEST(
        (family.part_with("model.layers.1.other.weight") == nullptr && family.part_with("") == nullptr));
  }
}

BOOST_AUTO_TEST_CASE(the_lora_targets_are_all_linear_maps_in_the_layers_as_in_peft) {
  for (const Family& family : all_families()) {
    const std::string config =
        R"({"num_hidden_layers": 1, "layer_types": ["full_attention"], "model_type": ")" +
        std::string(family.name) + "\"}";
    const Graph graph = build_graph(read_config(Json::parse(config, "config.json")));
    BOOST_TEST((families_of(graph).size() == 1 && families_of(graph).data() == &family));
    for (const Buffer& buffer : graph.buffers) {
      if (!buffer.source || !buffer.name.ends_with(".weight")) continue;
      // A router is a bare parameter in transformers.
      const bool linear_in_layer =
          buffer.layer != no_layer && buffer.shape.size() == 2 && !buffer.name.ends_with("router.weight");
      BOOST_TEST(family.part_with(buffer.source->tensor)->lora == linear_in_layer, buffer.source->tensor);
    }
  }
}

BOOST_AUTO_TEST_CASE(layers_may_differ_in_their_blocks_and_norms) {
  Decoder decoder = read_config(Json::load(fixture("models/mistral/config.json")));
  decoder.layers.push_back(decoder.layers.front());
  decoder.layers[1] = {.mixer = Attention{.heads = 4,
                                          .kv_heads = 2,
                                          .head_dim = 6,
                                          .window = 5,
                                          .rope = std::make_shared<const Rope>(Rope{50})},
                       .feed_forward = Mlp{.width = 17, .activation = "relu"},
                       .norms = {.before_mixer = false}};
  const Graph graph = build_graph(decoder);
  validate(graph, OpRegistry());

  const BufferIndex buffers(graph);
  const auto shape = [&](const char* name) { return describe(graph.shape_of(buffers.at(name))); };
  BOOST_TEST(shape("layers.1.q.weight") == "[24, 30]");
  BOOST_TEST(shape("layers.1.k_cache") == "[2, 131, 6]");
  BOOST_TEST(shape("layers.1.up.weight") == "[17, 30]");
  BOOST_TEST(shape("layers.2.up.weight") == "[43, 30]");
  const auto node = [&](const char* name) { return *std::ranges::find(graph.nodes, name, &Node::name); };
  BOOST_TEST(node("layers.1.q").bound("input") == "layers.0.mlp_residual");
  BOOST_TEST(node("layers.1.q_rope").bound("cos") == node("rope_2_table").bound("cos"));
  BOOST_TEST(node("layers.2.q_rope").bound("cos") == node("rope_table").bound("cos"));
  const auto number = [&](const char* name, const char* attr) {
    return *as_number(graph.resolve(node(name).attrs.at(attr)));
  };
  BOOST_TEST(number("rope_2_table", "theta") == 50);
  BOOST_TEST(number("layers.1.attention", "window") == 5);
  BOOST_TEST(number("layers.2.attention", "window") == 11);
}

BOOST_AUTO_TEST_CASE(a_block_whose_part_the_family_lacks_is_named) {
  Decoder decoder = read_config(Json::load(fixture("models/llama/config.json")));
  std::get<Attention>(decoder.layers[1].mixer).qk_norm = true;
  BOOST_TEST(fails_with("llama has no tensor for 'q_norm'", [&] { build_graph(decoder); }));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
