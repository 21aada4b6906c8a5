#include "train/start/earlier_adapter.hpp"

#include <utility>

#include <fmt/format.h>

#include "ir/graph_editor.hpp"
#include "model/adapter/adapter.hpp"
#include "model/folder.hpp"
#include "model/matching.hpp"
#include "train/digest.hpp"

namespace ck {
namespace {

/// PEFT's, for a config without `r` or `lora_alpha`.
constexpr int64_t unstated_rank = 8;
constexpr double unstated_alpha = 8;

LoraOptions options_in(const Json& config) {
  LoraOptions options{config.integer_or("r", unstated_rank), config.number_or("lora_alpha", unstated_alpha)};
  options.dropout = config.number_or("lora_dropout", 0);
  if (const auto targets = config.find("target_modules"); targets && targets->is_array()) {
    for (const Json& target : targets->items()) options.target_modules.emplace_back(target.string());
    std::ranges::sort(options.target_modules);
  }
  return options;
}

/// Empty unless the weight is an adapter's B.
std::string module_with_b(const Buffer& weight) {
  if (!reads_adapter(weight)) return {};
  const std::string& tensor = weight.source->tensor;
  for (const std::string_view ending : {".lora_B.weight", ".lora_embedding_B"}) {
    if (tensor.ends_with(ending)) return tensor.substr(0, tensor.size() - ending.size());
  }
  return {};
}

// For inference the scale goes into B as it loads. AdamW must see B as it is stored, so here the scale gets
// a node, on the narrow A(x).
void list_adapters(Lora& lora) {
  GraphEditor editor(lora.graph);
  ByName<std::string> a_behind;
  std::set<std::string> listed;
  for (Node& node : std::exchange(lora.graph.nodes, {})) {
    const std::string matrix(node.bound(node.op == "embedding" ? "table" : "weight"));
    a_behind[std::string(node.bound("out"))] = matrix;
    const std::string module = matrix.empty() ? "" : module_with_b(editor.buffer(matrix));
    if (!module.empty()) {
      std::string& input = std::ranges::find(node.bindings, "input", &Binding::arg)->buffer;
      if (listed.insert(matrix).second)
        lora.adapters.push_back({.module = module, .a = a_behind.at(input), .b = matrix});
      const double scale = editor.buffer(matrix).source->scale;
      const std::string scaled = editor.add_like(input, node.name + "_scaled", DType::fp32);
      editor.append({scaled,
                     node.layer,
                     "cast",
                     {{"input", input}, {"out", scaled}},
                     {{"scale", scale}},
                     node.condition});
      input = scaled;
    }
    lora.graph.nodes.push_back(std::move(node));
  }
  for (Buffer& buffer : lora.graph.buffers) {
    if (listed.contains(buffer.name)) buffer.source->scale = 1;
  }
}

void report_frozen_tensors(const Lora& lora) {
  const auto trained = lora.trained();
  std::set<std::string> frozen;
  for (const Buffer& buffer : lora.graph.buffers) {
    if (reads_adapter(buffer) && !trained.contains(buffer.name)) frozen.insert(buffer.source->tensor);
  }
  if (frozen.empty()) return;
  warn("only the adapter's A and B are trained, so it keeps its tensor {} unchanged",
       summarise({frozen.begin(), frozen.end()}));
}

}  // namespace

bool describes_adapter(const LoraOptions& asked, const fs::path& folder) {
  const LoraOptions own = options_in(Json::load(folder / files::adapter_config));
  std::string difference;
  if (asked.rank != own.rank) {
    difference = fmt::format("rank {}, and not {}", own.rank, asked.rank);
  } else if (asked.alpha_is_given && asked.alpha != own.alpha) {
    difference = fmt::format("alpha {}, and not {}", own.alpha, asked.alpha);
  } else if (!asked.target_modules.empty() &&
             !std::ranges::is_permutation(asked.target_modules, own.target_modules)) {
    difference = fmt::format("other targets than {}", fmt::join(asked.target_modules, ","));
  }
  if (!difference.empty())
    warn("the adapter {} has {}, so a new one is trained, and not that one", folder.string(), difference);
  return difference.empty();
}

Lora continue_adapter(const Model& base, const fs::path& folder) {
  Model adapted = base;
  peft::attach_adapter(adapted, folder);
  const Json config = Json::load(folder / files::adapter_config);
  Lora lora{.options = options_in(config),
            .graph = std::move(adapted.graph),
            .earlier = {{folder, config, open_checkpoint(folder / files::adapter_weights), adapted.weights}}};
  list_adapters(lora);
  if (lora.adapters.empty()) fail("{}: the adapter has no A and B to train", folder.string());
  for (const Adapter& adapter : lora.adapters) {
    if (short_name(adapter.module) != "lm_head") continue;
    fail("{}: an adapter on lm_head cannot be trained further; a new one of another rank can go over it",
         folder.string());
  }
  report_frozen_tensors(lora);
  return lora;
}

std::string digest_of(const EarlierAdapter& adapter) {
  Digest digest;
  // The base's place may change, as any path may.
  for (const auto& [key, value] : adapter.config.members()) {
    if (key != "base_model_name_or_path") digest.add(key).add(value.dump());
  }
  std::vector<std::byte> bytes;
  for (const auto& [name, tensor] : adapter.tensors->tensors()) {
    if (!tensor.dtype) continue;
    bytes.resize(byte_size(*tensor.dtype, element_count(tensor.shape)));
    tensor.read(0, element_count(tensor.shape), bytes.data());
    digest.add(name).add(bytes);
  }
  return digest.hex();
}

}  // namespace ck
