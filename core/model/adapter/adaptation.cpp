#include "model/adapter/adaptation.hpp"

#include <algorithm>
#include <set>
#include <vector>

#include "model/adapter/module_names.hpp"
#include "model/family.hpp"
#include "model/matching.hpp"
#include "ops/precision.hpp"
#include "support/error.hpp"

namespace ck::peft {
namespace {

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
        result_{base} {
    for (const Buffer& buffer : base.buffers) {
      if (buffer.role != Role::weight) continue;
      const Source source = source_in_transformers(base, buffer);
      const std::string module = module_of(source);
      weights_.push_back({&buffer, source, module, source.tensor.substr(module.size())});
    }
    for (const Node& node : base.nodes) {
      if (node.op == "embedding") tables_.insert(node.bound("table"));
    }
  }

  Adaptation run() && {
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

  /// The file's spelling of a tensor, which now counts as used. Empty if there is none.
  std::string take(const std::string& name) {
    for (const std::string& spelling : spellings_of(name, "")) {
      if (unwrapped_name(spelling) != unwrapped_name(name)) continue;
      for (const std::string& stored : {"base_model.model." + spelling, spelling}) {
        if (tensors_.tensors().contains(stored)) return *used_.insert(stored).first;
      }
    }
    return {};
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
    if (settings_.saves(weight.module) || settings_.saves(unwrapped_name(weight.module))) return true;
    if (weight.buffer->alias_of.empty() || !settings_.keeps_tie()) return false;
    return settings_.saves(module_of(source_in_transformers(base_, buffers_.at(weight.buffer->alias_of))));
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
      refuse_if_altered(weight);
      buffer.note.clear();
      const bool as_stored = is_matrix(buffer) && weight.source.transform == Transform::none;
      buffer.dtype = as_stored ? tensors_.at(tensor).dtype.value_or(DType::fp32) : DType::fp32;
      if (!buffer.alias_of.empty()) continue;
      buffer.source = weight.source;
      buffer.source->tensor = tensor;
      buffer.source->adapter = true;
    }
    follow_vocabulary(replacements);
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
    if (!follows_table && !settings_.targets(module, matrix.layer).value_or(!a.empty())) {
      if (!a.empty())
        reject(fmt::format("it has tensor '{}', but its config does not target that module", a));
      return;
    }

    refuse_if_altered(weight);
    const int64_t rank = settings_.rank_of(module);
    const Axis narrow{fmt::format("adapter_rank_{}", rank)};
    result_.graph.dimensions[narrow.dim] = rank;
    const auto factor = [&](const char* suffix, std::vector<Axis> shape, Source source) {
      source.adapter = true;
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

  void refuse_if_altered(const ModuleWeight& weight) const {
    if (!is_altered_in_gguf(base_, *weight.buffer)) return;
    reject(
        fmt::format("it changes '{}', which a GGUF file holds in another form; use the base in safetensors",
                    weight.module));
  }

  void refuse_unused() const {
    std::vector<std::string> unused;
    for (const auto& [name, tensor] : tensors_.tensors()) {
      if (!used_.contains(name)) unused.push_back(name);
    }
    if (!unused.empty()) reject(fmt::format("the model has no place for tensor {}", summarise(unused)));
    if (used_.empty()) reject("it holds no tensor");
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
  Adaptation result_;
  std::vector<ModuleWeight> weights_;
  std::set<std::string_view> tables_;
  std::set<std::string> used_;
  /// By their tensors.
  ByName<Buffer> shared_a_;
};

}  // namespace

Adaptation match_adapter(const Graph& base, const AdapterSettings& settings, const StoredTensors& tensors) {
  return AdapterMatcher(base, settings, tensors).run();
}

}  // namespace ck::peft
