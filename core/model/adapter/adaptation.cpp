#include "model/adapter/adaptation.hpp"

#include <algorithm>
#include <array>
#include <set>
#include <vector>

#include "model/adapter/gguf_forms.hpp"
#include "model/adapter/module_names.hpp"
#include "model/matching.hpp"
#include "ops/precision.hpp"
#include "support/error.hpp"

namespace ck::peft {
namespace {

constexpr std::string_view peft_prefix = "base_model.model.";

std::string_view without_prefix(std::string_view tensor) {
  return tensor.substr(tensor.starts_with(peft_prefix) ? peft_prefix.size() : 0);
}

// The config's patterns are for the names in the model that was trained, whatever the base is stored as.
Spelling spelling_in(const StoredTensors& adapter) {
  for (const auto& [name, tensor] : adapter.tensors()) {
    if (const auto shown = Spelling::shown_by(without_prefix(name))) return *shown;
  }
  return {};
}

/// A weight of the base, as PEFT sees it.
struct ModuleWeight {
  const Buffer* buffer;
  Source source;
  std::string module;
  /// Such as ".bias".
  std::string suffix;
};

class AdapterMatcher {
 public:
  AdapterMatcher(const Graph& base, const AdapterSettings& settings, const StoredTensors& tensors)
      : base_(base),
        buffers_(base),
        matrices_(matrix_dtypes(base)),
        settings_(settings),
        tensors_(tensors),
        spelling_(spelling_in(tensors)),
        transforms_(base),
        result_{base} {
    for (const Buffer& buffer : base.buffers) {
      if (buffer.role == Role::weight) weights_.push_back(as_module(buffer));
    }
    for (const Node& node : base.nodes) {
      if (node.op == "embedding") tables_.insert(node.bound("table"));
      if (node.op != "shared_attention") continue;
      // Older releases of transformers gave such a layer keys and values of its own, and never used them.
      for (const char* start : {"k_", "v_"})
        idle_.push_back(spelling_.of(fmt::format("model.layers.{}.self_attn.{}", node.layer, start)));
    }
  }

  Adaptation run() && {
    refuse_experts();
    replace_weights();
    for (const ModuleWeight& weight : weights_) {
      if (is_matrix(*weight.buffer)) find_update(weight);
    }
    refuse_unused();
    for (const Buffer& buffer : result_.graph.buffers) {
      if (reads_adapter(buffer)) check(buffer);
    }
    return std::move(result_);
  }

 private:
  /// Taps and stacked biases have two axes too.
  bool is_matrix(const Buffer& weight) const {
    return weight.shape.size() == 2 && matrices_.contains(weight.name);
  }

  /// Whether the adapter has a tensor whose name starts so.
  bool holds(const std::string& start) const {
    return std::ranges::any_of(std::array{std::string(peft_prefix) + start, start},
                               [&](const std::string& stored) {
                                 const auto next = tensors_.tensors().lower_bound(stored);
                                 return next != tensors_.tensors().end() && next->first.starts_with(stored);
                               });
  }

  /// At the first of its places that the adapter knows, or else at the usual one.
  ModuleWeight as_module(const Buffer& buffer) const {
    std::vector<Source> sources = sources_in_transformers(base_, buffer);
    for (Source& source : sources) {
      source.tensor = spelling_.of(source.tensor);
      // A parameter that is no module of its own has no ".weight".
      const std::string stem = module_of(source);
      if (source.tensor.ends_with(".weight") && !stored_as(stem).empty()) source.tensor = stem;
    }
    const auto held =
        std::ranges::find_if(sources, [&](const Source& source) { return holds(module_of(source) + "."); });
    const Source& source = held == sources.end() ? sources.front() : *held;
    const std::string module = module_of(source);
    return {&buffer, source, module, source.tensor.substr(module.size())};
  }

  /// The file's spelling of a tensor. Empty if there is none.
  std::string stored_as(const std::string& name) const {
    for (const std::string& stored : {std::string(peft_prefix) + name, name}) {
      if (tensors_.tensors().contains(stored)) return stored;
    }
    return {};
  }

  /// The same, and the tensor now counts as used.
  std::string take(const std::string& name) {
    std::string stored = stored_as(name);
    if (!stored.empty()) used_.insert(stored);
    return stored;
  }

  std::string take_required(const std::string& name, std::string_view setting) {
    std::string stored = take(name);
    if (stored.empty()) reject(fmt::format("{} asks for tensor '{}', which is missing", setting, name));
    return stored;
  }

  bool are_same(const std::string& first, const std::string& second) const {
    return first == second || (!first.empty() && !second.empty() && tensors_.identical(first, second));
  }

  /// Either may be empty.
  std::string one_of(const std::string& first, const std::string& second) const {
    if (first.empty()) return second;
    if (second.empty() || are_same(first, second)) return first;
    reject(fmt::format("tensors '{}' and '{}' differ, but are one weight in this model", first, second));
  }

  bool has_own_copy(const ModuleWeight& weight) const {
    if (settings_.saves(weight.module)) return true;
    if (weight.buffer->alias_of.empty() || !settings_.keeps_tie()) return false;
    return settings_.saves(as_module(buffers_.at(weight.buffer->alias_of)).module);
  }

  // A module of modules_to_save is a copy, and leaves a tie. Any other tensor is loaded over the base's
  // own, and so reaches both halves of a tie.
  ByName<std::string> find_replacements() {
    ByName<std::string> copies;
    ByName<std::string> overwritten;
    for (const ModuleWeight& weight : weights_) {
      const auto within = [&](const char* wrapper) { return take(weight.module + wrapper + weight.suffix); };
      std::string& shared = overwritten[buffers_.storage(weight.buffer->name).name];
      if (has_own_copy(weight)) {
        const std::string copy = take_required(weight.source.tensor, "modules_to_save");
        copies[weight.buffer->name] = one_of(copy, within(".modules_to_save"));
        shared = one_of(shared, within(".original_module"));
      } else {
        shared = one_of(one_of(shared, within("")), within(".base_layer"));
      }
    }
    for (const ModuleWeight& weight : weights_)
      copies.emplace(weight.buffer->name, overwritten.at(buffers_.storage(weight.buffer->name).name));
    return copies;
  }

  void replace_weights() {
    const ByName<std::string> replacements = find_replacements();
    for (const ModuleWeight& weight : weights_) {
      Buffer& buffer = in_result(weight);
      const std::string& tensor = replacements.at(buffer.name);
      if (!buffer.alias_of.empty() &&
          !are_same(tensor, replacements.at(buffers_.storage(buffer.name).name))) {
        buffer.source = source_of(buffers_.at(buffer.alias_of));
        buffer.alias_of.clear();
        result_.graph.meta["tie_word_embeddings"] = false;
      }
      if (tensor.empty()) continue;
      refuse_if_reordered(weight);
      buffer.note.clear();
      const bool as_stored = is_matrix(buffer) && weight.source.transform == Transform::none;
      buffer.dtype = as_stored ? tensors_.at(tensor).dtype.value_or(DType::fp32) : DType::fp32;
      if (!buffer.alias_of.empty()) continue;
      buffer.source = weight.source;
      buffer.source->tensor = tensor;
      buffer.source->adapter = true;
      buffer.source->file.clear();
      if (buffer.shape.size() == 1) buffer.source->transform = transform_of(weight);
    }
    follow_vocabulary(replacements);
  }

  Transform transform_of(const ModuleWeight& weight) {
    const std::optional<Transform> transform = transforms_.of(*weight.buffer);
    if (!transform) refuse_over_gguf(weight);
    return *transform;
  }

  // Tokens that were added for the fine-tune show only in the rows of its tensors.
  void follow_vocabulary(const ByName<std::string>& replacements) {
    const std::vector<Axis> by_token{{"vocab"}, {"embed"}};
    const ModuleWeight* kept = nullptr;
    for (const ModuleWeight& weight : weights_) {
      if (weight.buffer->shape != by_token) continue;
      const std::string& tensor = replacements.at(weight.buffer->name);
      if (tensor.empty()) {
        kept = &weight;
      } else if (const Shape& shape = tensors_.at(tensor).shape; shape.size() == 2 && shape[0] > 0) {
        result_.graph.dimensions["vocab"] = shape[0];
        if (base_.config.contains("vocab_size")) result_.graph.config["vocab_size"] = shape[0];
      }
    }
    if (kept != nullptr && result_.graph.dimensions != base_.dimensions) {
      reject(fmt::format("it has a vocabulary of {} in place of {}, but no tensor '{}'",
                         result_.graph.dimensions.at("vocab"), base_.dimensions.at("vocab"),
                         kept->source.tensor));
    }
  }

  void find_update(const ModuleWeight& weight) {
    const Buffer& matrix = *weight.buffer;
    const std::string& module = weight.module;
    const bool is_table = tables_.contains(matrix.name);
    const std::string a_name = module + (is_table ? ".lora_embedding_A" : ".lora_A.weight");
    const std::string b_name = module + (is_table ? ".lora_embedding_B" : ".lora_B.weight");
    const std::string a = take(a_name);
    const bool follows_table = settings_.keeps_tie() && matrix.layer == no_layer && !is_table && !a.empty();
    const bool is_inner_linear = !is_table && module != spelling_.head;
    if (!follows_table && !settings_.targets(module, matrix.layer, is_inner_linear).value_or(!a.empty())) {
      if (!a.empty())
        reject(fmt::format("it has tensor '{}', but its config does not target that module", a));
      return;
    }

    refuse_if_reordered(weight);
    const int64_t rank = settings_.rank_of(module);
    const Axis narrow{fmt::format("adapter_rank_{}", rank)};
    result_.graph.dimensions[narrow.dim] = rank;
    const auto factor = [&](const char* suffix, std::vector<Axis> shape, Source source) {
      source.adapter = true;
      source.file.clear();
      Buffer buffer{.name = matrix.name.substr(0, matrix.name.rfind(".weight")) + suffix,
                    .layer = matrix.layer,
                    .role = Role::weight,
                    .shape = std::move(shape),
                    .condition = matrix.condition,
                    .source = std::move(source)};
      check(buffer);
      return buffer;
    };
    const Buffer own_a = factor(
        ".lora_a", is_table ? std::vector{matrix.shape[0], narrow} : std::vector{narrow, matrix.shape[1]},
        {.tensor = take_required(a_name, "target_modules"), .transpose = is_table});
    result_.updates[matrix.name] = {shared_a_.emplace(a, own_a).first->second,
                                    factor(".lora_b", {matrix.shape[is_table ? 1 : 0], narrow},
                                           {.tensor = take_required(b_name, "target_modules"),
                                            .first_row = weight.source.first_row,
                                            .total_rows = weight.source.total_rows,
                                            .run_rows = weight.source.run_rows,
                                            .run_stride = weight.source.run_stride,
                                            .scale = settings_.scale_of(module)}),
                                    is_table};
  }

  [[noreturn]] void refuse_over_gguf(const ModuleWeight& weight) const {
    reject(
        fmt::format("it changes '{}', which a GGUF file holds in another form; use the base in safetensors",
                    weight.module));
  }

  void refuse_if_reordered(const ModuleWeight& weight) const {
    if (has_reordered_heads(base_, *weight.buffer)) refuse_over_gguf(weight);
  }

  void refuse_experts() const {
    for (const ModuleWeight& weight : weights_) {
      if (weight.buffer->shape.size() < 3) continue;
      // Each expert may be a module, or all may be parameters of one.
      constexpr std::string_view list = ".experts";
      const size_t at = weight.module.find(list);
      const std::string experts =
          at == std::string::npos ? weight.module : weight.module.substr(0, at + list.size());
      if (holds(experts + "."))
        reject(fmt::format(
            "it changes the experts '{}', which is not supported; merge the adapter into its base in PEFT",
            experts));
    }
  }

  bool bears_on_text(std::string_view tensor) const {
    return !is_in_tower(tensor) &&
           std::ranges::none_of(idle_, [&](const std::string& start) { return tensor.starts_with(start); });
  }

  void refuse_unused() const {
    std::vector<std::string> unused;
    for (const auto& [name, tensor] : tensors_.tensors()) {
      if (!used_.contains(name) && bears_on_text(without_prefix(name))) unused.push_back(name);
    }
    if (!unused.empty()) reject(fmt::format("the model has no place for tensor {}", summarise(unused)));
    if (used_.empty()) reject("it holds no tensor of the text model");
  }

  void check(const Buffer& weight) const { tensors_.check(weight, result_.graph.shape_of(weight)); }
  Buffer& in_result(const ModuleWeight& weight) {
    return result_.graph.buffers[weight.buffer - base_.buffers.data()];
  }
  [[noreturn]] void reject(std::string_view cause) const { fail("{}: {}", tensors_.path().string(), cause); }

  const Graph& base_;
  BufferIndex buffers_;
  ByName<ck_dtype_set> matrices_;
  const AdapterSettings& settings_;
  const StoredTensors& tensors_;
  Spelling spelling_;
  VectorTransforms transforms_;
  Adaptation result_;
  std::vector<ModuleWeight> weights_;
  std::set<std::string_view> tables_;
  /// The starts of the names of modules that never run.
  std::vector<std::string> idle_;
  std::set<std::string> used_;
  /// By their tensors.
  ByName<Buffer> shared_a_;
};

}  // namespace

Adaptation match_adapter(const Graph& base, const AdapterSettings& settings, const StoredTensors& tensors) {
  return AdapterMatcher(base, settings, tensors).run();
}

}  // namespace ck::peft
