#include "model/decoder.hpp"

#include <utility>

#include "model/blocks/builder.hpp"
#include "model/blocks/embedding.hpp"
#include "model/blocks/head.hpp"
#include "ops/precision.hpp"

namespace ck {
namespace {

template <class Blocks>
Activation add_branch(GraphBuilder& builder, const Blocks& blocks, bool norm_before,
                      const Activation& hidden) {
  return std::visit(
      [&](const auto& block) {
        const std::string name = block.name;
        const Activation input = norm_before ? add_norm(builder, name + "_norm", hidden) : hidden;
        return builder.binary(name + "_residual", "add", hidden, block.add_nodes(builder, input));
      },
      blocks);
}

}  // namespace

std::string StoredPart::in_layer(int layer) const {
  const size_t number = name.find("{}");
  return number == std::string::npos ? name : std::string(name).replace(number, 2, std::to_string(layer));
}

Graph build_graph(const Decoder& decoder) {
  GraphBuilder builder(decoder);
  Graph& graph = builder.graph();
  graph.meta["family"] = decoder.family;
  graph.config["num_layers"] = std::ssize(decoder.layers);
  builder.dimension(names::context, decoder.context_window, "context_window");

  Activation hidden = add_embedding(builder);
  for (const Layer& layer : decoder.layers)
    std::visit([&](const auto& mixer) { mixer.add_shared_nodes(builder); }, layer.mixer);
  for (int index = 0; const Layer& layer : decoder.layers) {
    builder.enter_layer(index++);
    hidden = add_branch(builder, layer.mixer, layer.norms.before_mixer, hidden);
    hidden = add_branch(builder, layer.feed_forward, layer.norms.before_feed_forward, hidden);
  }
  builder.enter_layer(no_layer);
  add_head(builder, hidden);
  set_weight_dtype(graph, decoder.dtype);
  return std::move(graph);
}

}  // namespace ck
