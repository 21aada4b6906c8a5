#include "model/decoder.hpp"

#include <algorithm>
#include <utility>

#include "model/blocks/builder.hpp"
#include "model/blocks/embedding.hpp"
#include "model/blocks/head.hpp"
#include "ops/precision.hpp"

namespace ck {
namespace {

struct Branch {
  bool norm_before;
  bool norm_after;
  bool norm_of_sum;
  double scale;
};

template <class Blocks>
Activation add_branch(GraphBuilder& builder, const Blocks& blocks, const Branch& branch,
                      const Activation& hidden) {
  return std::visit(
      [&](const auto& block) {
        const std::string name = block.name;
        if (const std::optional<Streams>& streams = builder.decoder().streams) {
          return streams->add_branch(builder, name, hidden, [&](const Activation& input) {
            return block.add_nodes(builder, input);
          });
        }
        Activation out =
            block.add_nodes(builder, branch.norm_before ? add_norm(builder, name + "_norm", hidden) : hidden);
        if (branch.norm_after) out = add_norm(builder, name + "_post_norm", out);
        out = builder.scaled(name + "_scaled", out, "residual_multiplier", branch.scale);
        out = builder.binary(name + "_residual", "add", hidden, out);
        return branch.norm_of_sum ? add_norm(builder, name + "_sum_norm", out) : out;
      },
      blocks);
}

std::string numbered(std::string name, int layer) {
  const size_t number = name.find("{}");
  if (number != std::string::npos && layer != no_layer) name.replace(number, 2, std::to_string(layer));
  return name;
}

}  // namespace

std::string StoredPart::in_layer(int layer) const { return numbered(name, layer); }

StoredName StoredPart::find(int layer, const char* suffix, const FindTensor& stored) const {
  if (!stored) return {in_layer(layer) + suffix};
  StoredName usual = stored(in_layer(layer) + suffix);
  if (usual.tensor != nullptr) return usual;
  for (const std::string& other : other_names) {
    if (StoredName found = stored(numbered(other, layer) + suffix); found.tensor != nullptr) return found;
  }
  return usual;
}

bool Decoder::is_two_way() const {
  return std::ranges::any_of(layers, [](const Layer& layer) {
    const auto* attention = std::get_if<Attention>(&layer.mixer);
    return attention != nullptr && attention->two_way;
  });
}

Graph build_graph(const Decoder& decoder, const FindTensor& stored) {
  GraphBuilder builder(decoder, stored);
  Graph& graph = builder.graph();
  graph.meta["family"] = decoder.family;
  graph.config["num_layers"] = std::ssize(decoder.layers);
  if (!decoder.readout) builder.dimension(names::context, decoder.context_window, "context_window");

  Activation hidden = add_embedding(builder);
  for (const Layer& layer : decoder.layers)
    std::visit([&](const auto& mixer) { mixer.add_shared_nodes(builder); }, layer.mixer);
  const std::optional<LayerInputs>& inputs = decoder.layer_inputs;
  const Activation all_inputs = inputs ? inputs->add_shared_nodes(builder, hidden) : Activation();
  if (decoder.streams) hidden = decoder.streams->spread(builder, hidden);
  for (int index = 0; const Layer& layer : decoder.layers) {
    builder.enter_layer(index++);
    if (layer.ngrams) hidden = layer.ngrams->add_nodes(builder, hidden);
    const NormPlacement& norms = layer.norms;
    hidden =
        add_branch(builder, layer.mixer,
                   {norms.before_mixer, norms.after_mixer, norms.after_sums, layer.branch_scale}, hidden);
    hidden = add_branch(
        builder, layer.feed_forward,
        {norms.before_feed_forward, norms.after_feed_forward, norms.after_sums, layer.branch_scale}, hidden);
    if (inputs) hidden = inputs->add_nodes(builder, all_inputs, hidden);
    if (layer.gain && builder.stores("layer_gain", true)) {
      hidden =
          builder.unary("layer_gain", "scale", hidden,
                        {{"gain", builder.weight("layer_gain", ".weight", {{builder.dimension("one", 1)}})}});
    }
  }
  builder.enter_layer(no_layer);
  if (decoder.readout) {
    if (!decoder.layers.back().norms.after_sums) hidden = add_norm(builder, "final_norm", hidden);
    decoder.readout->add_nodes(builder, hidden);
  } else {
    add_head(builder, hidden);
  }
  set_weight_dtype(graph, decoder.dtype);
  return std::move(graph);
}

}  // namespace ck
