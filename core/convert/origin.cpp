#include "convert/origin.hpp"

#include <algorithm>

#include "convert/difference.hpp"
#include "hub/name.hpp"
#include "ir/encoder_names.hpp"
#include "model/blocks/builder.hpp"
#include "model/download.hpp"
#include "model/folder.hpp"
#include "model/gguf/architecture.hpp"
#include "model/matching.hpp"
#include "model/purpose.hpp"
#include "support/optional_file.hpp"

namespace ck {
namespace {

/// Leaves `numbers` as they are unless the node has so many, of `parts` entries each.
void adopt_hash_numbers(const Node& node, const char* name, size_t parts, std::vector<uint64_t>& numbers) {
  const auto attr = node.attrs.find(name);
  const auto* list = attr == node.attrs.end() ? nullptr : std::get_if<std::vector<double>>(&attr->second);
  const auto is_word = [](double number) { return number >= 0 && number <= UINT32_MAX; };
  if (list == nullptr || list->size() != parts * numbers.size() || !std::ranges::all_of(*list, is_word))
    return;
  std::ranges::fill(numbers, 0);
  for (size_t i = 0; i < list->size(); ++i)
    numbers[i / parts] = numbers[i / parts] << 32U | static_cast<uint64_t>((*list)[i]);
}

/// What a checkpoint or an adapter has settled, whatever the config says.
void adopt_settled(const Graph& graph, Decoder& decoder) {
  const BufferIndex buffers(graph);
  if (const Buffer* head = buffers.find("head.weight")) decoder.tied_head = !head->alias_of.empty();
  if (graph.dimensions.contains("vocab")) decoder.vocab_size = graph.dimensions.at("vocab");
  if (decoder.readout) decoder.readout->settings = EncoderSettings::of(graph);
  for (int index = 0; index < std::ssize(decoder.layers); ++index) {
    Layer& layer = decoder.layers[index];
    layer.gain =
        layer.gain && buffers.find(GraphBuilder::name_in_layer(index, "layer_gain.weight")) != nullptr;
    if (!layer.ngrams) continue;
    const auto node =
        std::ranges::find(graph.nodes, GraphBuilder::name_in_layer(index, "ngrams"), &Node::name);
    if (node == graph.nodes.end()) continue;
    adopt_hash_numbers(*node, "multipliers", 2, layer.ngrams->multipliers);
    adopt_hash_numbers(*node, "offsets", 1, layer.ngrams->offsets);
    adopt_hash_numbers(*node, "sizes", 1, layer.ngrams->sizes);
  }
}

void refuse_edits(const Graph& graph, const Decoder& decoder, const ByName<StoredTensor>& tensors) {
  const Families family = families_named(decoder.family);
  const FindTensor stored = [&](const std::string& name) { return find_stored(name, family, tensors); };
  if (const auto difference =
          find_difference(graph, build_graph(decoder, tensors.empty() ? FindTensor() : stored))) {
    fail("a GGUF file cannot hold an edited graph, and this is not the graph of {}: {}", graph.checkpoint,
         *difference);
  }
}

fs::path path_of_checkpoint(const Graph& graph) {
  if (graph.checkpoint.empty()) fail("the graph names no checkpoint, so its family is not known");
  if (!is_hub_name(graph.checkpoint)) return graph.checkpoint;
  return fetch_snapshot(graph.checkpoint, HubFiles::without_weights).path;
}

}  // namespace

gguf::Description description_of(const Model& model) {
  const Graph& graph = model.graph;
  if (std::ranges::any_of(graph.buffers, reads_adapter))
    fail("the graph has an adapter's nodes; name the adapter, {}, as the model", graph.adapter);
  const fs::path source = model.config.empty() ? path_of_checkpoint(graph) : model.config;
  Task task = Task::generate;
  if (is_encoder(graph)) task = EncoderSettings::of(graph).labels.empty() ? Task::embed : Task::score;

  gguf::Description description;
  ByName<StoredTensor> tensors;
  if (gguf::is_gguf(source)) {
    gguf::File file = gguf::File::read(source);
    description.model = gguf::read_decoder(file, task);
    description.source_metadata = std::move(file.metadata);
    tensors = std::move(file.tensors);
  } else {
    const fs::path folder = fs::is_directory(source) ? source : fs::absolute(source).parent_path();
    const fs::path config = model.config.empty() ? folder / files::config : model.config;
    if (!is_present(config)) fail("there is no {}, so the graph's family is not known", config.string());
    description.model = read_folder(config, folder, graph.checkpoint, task);
    description.source_config = Json::load(config);
  }
  adopt_settled(graph, description.model);
  refuse_edits(graph, description.model, tensors);
  return description;
}

std::string name_of_origin(const Model& model, const gguf::Description& description) {
  const std::string checkpoint =
      model.graph.checkpoint.empty() ? model.folder.string() : model.graph.checkpoint;
  const fs::path path = is_hub_name(checkpoint)
                            ? checkpoint.substr(0, checkpoint.rfind('@')).substr(checkpoint.find(':') + 1)
                            : checkpoint;
  const std::string name = path.extension() == ".gguf" ? path.stem() : path.filename();
  return std::string(description.source_metadata.string_or("general.name", name));
}

}  // namespace ck
