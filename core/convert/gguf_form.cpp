#include "convert/gguf_form.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <set>

#include <fmt/format.h>

#include "convert/difference.hpp"
#include "ir/source_layout.hpp"
#include "model/gguf/architecture.hpp"
#include "model/gguf/readout.hpp"
#include "model/matching.hpp"

namespace ck {
namespace {

/// A part with such an end is one tensor, whose name has no ".weight" after it.
constexpr std::array<std::string_view, 4> whole_names{".bias", ".scale", ".ssm_a", ".ssm_d"};

std::string written_name(const std::string& tensor) {
  const std::string part = tensor.substr(0, tensor.rfind('.'));
  return std::ranges::any_of(whole_names, [&](auto end) { return part.ends_with(end); }) ? part : tensor;
}

/// Gates are apart from the matrices beside them, wherever the architecture has names for both.
void store_as_gguf(const Family& family, Decoder& model) {
  family.claim(model, Format::gguf);
  for (Layer& layer : model.layers) {
    if (auto* mlp = std::get_if<Mlp>(&layer.feed_forward)) mlp->fused_gate_up = !model.parts.contains("up");
    if (auto* experts = std::get_if<Experts>(&layer.feed_forward)) {
      experts->fused_gate_up = false;
      if (experts->shared) experts->shared->fused_gate_up = false;
    }
  }
}

std::vector<gguf::TensorEntry> list_tensors(const Graph& graph, const gguf::Description& description) {
  std::vector<gguf::TensorEntry> tensors;
  for (const auto& [name, values] : description.vectors)
    tensors.push_back({name, DType::fp32, {std::ssize(values)}});
  std::set<std::string> listed;
  for (const Buffer& weight : graph.buffers) {
    if (!weight.source || !listed.insert(weight.source->tensor).second) continue;
    const auto given = description.shapes.find(weight.name);
    tensors.push_back({written_name(weight.source->tensor), DType::fp32,
                       given != description.shapes.end()
                           ? given->second
                           : SourceLayout(*weight.source, graph.shape_of(weight)).stored_shape()});
  }
  return tensors;
}

Graph read_back(const gguf::Description& description, const std::vector<gguf::TensorEntry>& tensors,
                const fs::path& path) {
  gguf::File file{path, description.metadata};
  for (const gguf::TensorEntry& tensor : tensors)
    file.tensors[tensor.name] = {tensor.dtype, "F32", tensor.shape};
  for (const auto& [name, values] : description.vectors) {
    file.tensors.at(name).assemble = [start = values.data()](int64_t first, int64_t count, std::byte* out) {
      std::memcpy(out, start + first, count * sizeof(float));
    };
  }
  const Decoder decoder = gguf::read_decoder(file);
  const Families family = families_named(decoder.family);
  return build_graph(decoder,
                     [&](const std::string& name) { return find_stored(name, family, file.tensors); });
}

std::vector<GgufTensor> with_weights(const std::vector<gguf::TensorEntry>& entries, const Graph& graph) {
  ByName<std::vector<size_t>> weights;
  for (size_t index = 0; index < graph.buffers.size(); ++index) {
    if (const std::optional<Source>& source = graph.buffers[index].source)
      weights[source->tensor].push_back(index);
  }
  std::vector<GgufTensor> tensors;
  tensors.reserve(entries.size());
  for (const gguf::TensorEntry& entry : entries) tensors.push_back({entry, weights[entry.name]});
  return tensors;
}

/// What would give a text another vector is refused. What the caller can make up for gets a warning.
void check_encoder_settings(const EncoderSettings& own, const EncoderSettings& read) {
  const std::string prompt = own.default_prompt.empty() ? "" : own.prompts.at(own.default_prompt);
  // A reranker's may be the one that its family's pairs have anyway.
  if (!prompt.empty() && (prompt != read.pair_prompt || own.pair_template != read.pair_template))
    fail("it has no key for sentence-transformers' default_prompt_name");
  if (own.chat && own.pair_template.empty()) fail("it cannot say that inputs go through the chat template");
  std::vector<std::string> lost;
  if (std::ranges::any_of(own.prompts, [](const auto& named) { return !named.second.empty(); }))
    lost.emplace_back(own.pools_prompt ? "its prompts" : "its prompts, which pooling leaves out");
  if (own.max_length < read.max_length) lost.push_back(fmt::format("its limit of {} tokens", own.max_length));
  if (own.activation != read.activation) lost.emplace_back("its scores' activation");
  if (own.pair_template != read.pair_template || own.chat) lost.emplace_back("its way to join a pair");
  if (own.unpooled_token >= 0) lost.emplace_back("the padding token that it does not score");
  if (!lost.empty()) warn("a GGUF file cannot hold these of the encoder: {}", fmt::join(lost, "; "));
}

}  // namespace

GgufForm find_gguf_form(gguf::Description& description, const fs::path& path) {
  Decoder& model = description.model;
  const Family& family = families_named(model.family).front();
  if (family.write_gguf == nullptr) fail("GGUF has no architecture for {}", model.family);
  return about("a GGUF file cannot hold this model", [&] {
    family.write_gguf(description);
    if (model.readout) gguf::write_readout(description);
    store_as_gguf(gguf::read_architecture(description.metadata), model);
    const Graph meant = build_graph(model);
    const std::vector<gguf::TensorEntry> entries = list_tensors(meant, description);
    GgufForm form{.graph = read_back(description, entries, path)};
    form.tensors = with_weights(entries, form.graph);
    if (const auto difference = find_difference(meant, form.graph))
      fail("{} has no key to say that {}", description.architecture(), *difference);
    if (model.readout) check_encoder_settings(model.readout->settings, EncoderSettings::of(form.graph));
    for (const std::string& caveat : description.caveats) warn("{}", caveat);
    return form;
  });
}

}  // namespace ck
