#include "model/adapter/adapter.hpp"

#include <algorithm>
#include <utility>

#include "hub/name.hpp"
#include "ir/structure.hpp"
#include "model/adapter/module_names.hpp"
#include "model/adapter/nodes.hpp"
#include "model/adapter/weights.hpp"
#include "model/folder.hpp"
#include "ops/precision.hpp"
#include "support/error.hpp"
#include "support/optional_file.hpp"
#include "text/tokenizer_folder.hpp"

namespace ck::peft {
namespace {

Json load_adapter_config(const fs::path& folder) {
  if (!holds_adapter(folder))
    fail("{}: this is not an adapter, which is a folder with an {}", folder.string(), files::adapter_config);
  return Json::load(folder / files::adapter_config);
}

std::shared_ptr<const StoredTensors> open_adapter_tensors(const fs::path& folder) {
  if (!is_present(folder / files::adapter_weights) && is_present(folder / "adapter_model.bin")) {
    fail("{}: adapter_model.bin is a PyTorch pickle, which is not read; save the adapter as safetensors",
         folder.string());
  }
  return open_checkpoint(folder / files::adapter_weights);
}

/// Also gives the model the adapter's tensors.
Adaptation adapt(Model& model, const fs::path& folder) {
  const AdapterSettings settings(load_adapter_config(folder));
  const std::shared_ptr<const StoredTensors> tensors = open_adapter_tensors(folder);
  if (model.graph.mode) fail("{}: a lowered graph cannot take an adapter", folder.string());
  check_structure(model.graph);
  Adaptation adaptation = match_adapter(model.graph, settings, *tensors);
  if (model.weights) model.weights = with_adapter_tensors(model.weights, tensors);
  return adaptation;
}

bool have_same_file(const fs::path& first, const fs::path& second, const char* name) {
  if (!is_present(first / name) || !is_present(second / name))
    return is_present(first / name) == is_present(second / name);
  return read_bytes(first / name, Json::max_file_bytes) == read_bytes(second / name, Json::max_file_bytes);
}

// A copy is not preferred to the original, beside which config.json may have a say in the tokenizer.
bool has_other_tokenizer(const fs::path& folder, const fs::path& base) {
  if (!has_tokenizer(folder)) return false;
  const auto same = [&](const char* name) { return have_same_file(folder, base, name); };
  return base.empty() || !std::ranges::all_of(tokenizer_files::all, same) || !same(files::chat_template);
}

}  // namespace

bool holds_adapter(const fs::path& folder) {
  return !folder.empty() && is_present(folder / files::adapter_config);
}

bool needs_named_base(const fs::path& folder, bool from_hub) {
  if (!holds_adapter(folder)) return false;
  if (!is_present(folder / files::config)) return true;
  return (from_hub || !has_weights(folder)) &&
         !load_adapter_config(folder).string_or("base_model_name_or_path", "").empty();
}

std::string base_of(const fs::path& folder) {
  const Json config = load_adapter_config(folder);
  const AdapterSettings checked(config);
  std::string name(config.string_or("base_model_name_or_path", ""));
  if (name.empty()) {
    config.reject(
        fmt::format("it names no base model; name {}the base as MODEL and this folder as its adapter",
                    has_weights(folder / "merged") ? "the folder merged/, or " : ""));
  }
  if (is_present(name)) return name;
  if (name.starts_with('/') || name.starts_with('.')) {
    config.at("base_model_name_or_path")
        .reject(fmt::format("there is no {}; name the base as MODEL and this folder as its adapter", name));
  }
  const std::string_view revision = config.string_or("revision", "");
  return fmt::format("{}{}{}{}", hub_prefix, name, revision.empty() ? "" : "@", revision);
}

void attach_adapter(Model& model, const fs::path& folder) {
  model.graph = with_adapter_nodes(adapt(model, folder));
}

void merge_adapter(Model& model, const fs::path& folder) {
  Adaptation adaptation = adapt(model, folder);
  Graph merged = adaptation.graph;
  for (size_t i = 0; i < merged.buffers.size(); ++i) {
    Buffer& weight = merged.buffers[i];
    if (adaptation.updates.contains(weight.name) || adaptation.updates.contains(weight.alias_of)) {
      if (!std::exchange(weight.alias_of, {}).empty()) merged.meta["tie_word_embeddings"] = false;
    }
    if (weight.role == Role::weight && weight.alias_of.empty())
      weight.source = source_in_transformers(model.graph, model.graph.buffers[i]);
  }
  set_weight_dtype(merged, DType::fp32);
  model.graph = std::move(merged);
  if (model.weights) model.weights = merged_weights(model.weights, std::move(adaptation));
}

void supply_adapter(Model& model, const fs::path& folder) {
  model.weights = with_adapter_tensors(model.weights, open_adapter_tensors(folder));
}

void adopt_text_files(Model& model, const fs::path& folder) {
  const fs::path settings = is_present(folder / files::generation_config) ? folder : model.folder;
  if (has_other_tokenizer(folder, model.folder)) model.folder = folder;
  if (settings != model.folder) model.generation = settings;
}

}  // namespace ck::peft
