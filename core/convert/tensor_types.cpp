#include "convert/tensor_types.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "ops/precision.hpp"

namespace ck {
namespace {

// llama.cpp computes with these matrices as it does with vectors, in fp32 alone.
constexpr std::array<std::string_view, 4> fp32_matrices{"router.weight", "shared_weight.weight",
                                                        "position_embedding.weight", "type_embedding.weight"};

constexpr std::array<std::pair<DType, int64_t>, 9> file_types{{{DType::fp32, 0},
                                                               {DType::fp16, 1},
                                                               {DType::q4_0, 2},
                                                               {DType::q8_0, 7},
                                                               {DType::q4_k, 15},
                                                               {DType::q5_k, 17},
                                                               {DType::q6_k, 18},
                                                               {DType::bf16, 32},
                                                               {DType::mxfp4, 38}}};

/// The weights whose stored blocks cannot be copied, as an adapter adds to them or their columns move.
std::set<std::string> changed_weights(const ExportSource& source, const gguf::Description& description) {
  const BufferIndex stored(source.model.graph);
  std::set<std::string> changed;
  for (Buffer weight : source.merged.graph.buffers) {
    if (!weight.source) continue;
    weight.dtype = stored.storage(weight.name).dtype;
    if (source.merged.weights->converts(weight)) changed.insert(weight.name);
  }
  for (const auto& [weight, order] : description.reorderings) {
    if (!order.columns.empty()) changed.insert(weight);
  }
  return changed;
}

/// The nearest to `wanted` that can be written.
DType writable(DType wanted, DType stored, bool changed) {
  if (!gguf::has_type_for(wanted)) return DType::bf16;
  const bool is_copy = wanted == stored && !changed;
  return is_copy || (bit(wanted) & conversion_targets) != 0 ? wanted : DType::q8_0;
}

}  // namespace

void choose_tensor_types(const ExportSource& source, const gguf::Description& description,
                         std::optional<DType> dtype, GgufForm& form) {
  const BufferIndex stored(source.model.graph);
  const ByName<ck_dtype_set> matrices = matrix_dtypes(form.graph);
  for (Buffer& buffer : form.graph.buffers) {
    if (matrices.contains(buffer.name)) buffer.dtype = stored.storage(buffer.name).dtype;
  }
  if (dtype) set_mixed_dtypes(form.graph, *dtype);

  const std::set<std::string> changed = changed_weights(source, description);
  int64_t rounded_again = 0;
  for (GgufTensor& tensor : form.tensors) {
    std::set<DType> types;
    for (const size_t index : tensor.weights) {
      const Buffer& weight = form.graph.buffers[index];
      const auto is_it = [&](std::string_view end) { return weight.name.ends_with(end); };
      if (!matrices.contains(weight.name) || std::ranges::any_of(fp32_matrices, is_it)) continue;
      types.insert(writable(weight.dtype, stored.storage(weight.name).dtype, changed.contains(weight.name)));
    }
    const DType type = tensor.entry.dtype = types.size() == 1 ? *types.begin() : DType::fp32;
    const auto is_rounded_again = [&](size_t index) {
      const std::string& name = form.graph.buffers[index].name;
      const DType before = stored.storage(name).dtype;
      return is_quantized(before) && is_quantized(type) && (before != type || changed.contains(name));
    };
    if (std::ranges::any_of(tensor.weights, is_rounded_again)) ++rounded_again;
  }
  if (rounded_again == 0) return;
  warn(
      "{} tensors are stored quantised and are quantised again, so their errors add up; the model's 16-bit "
      "weights would give a better file",
      rounded_again);
}

std::optional<int64_t> file_type_of(const GgufForm& form, const gguf::Metadata& source,
                                    std::optional<DType> dtype) {
  if (!dtype) {
    if (const gguf::Entry* stated = source.find("general.file_type")) return stated->integer(0, INT32_MAX);
    std::map<DType, int64_t> elements;
    for (const GgufTensor& tensor : form.tensors)
      elements[tensor.entry.dtype] += element_count(tensor.entry.shape);
    dtype = std::ranges::max_element(elements, {}, [](const auto& entry) { return entry.second; })->first;
  }
  const auto* found = std::ranges::find(file_types, *dtype, &std::pair<DType, int64_t>::first);
  return found == file_types.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace ck
