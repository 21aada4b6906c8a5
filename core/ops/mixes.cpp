#include "ops/mixes.hpp"

#include <algorithm>

namespace ck {
namespace {

/// "down" for `layers.3.down.weight`.
std::string_view part_of(const Buffer& matrix) {
  const std::string_view node = std::string_view(matrix.name).substr(0, matrix.name.rfind('.'));
  return node.substr(node.rfind('.') + 1);
}

bool is_weight(const Buffer& buffer) {
  return buffer.role == Role::weight && buffer.shape.size() > 1 && buffer.name.ends_with(".weight");
}

bool are_parts_of_one_tensor(const Buffer& a, const Buffer& b) {
  return a.source && b.source && a.source->total_rows != 0 && a.source->tensor == b.source->tensor;
}

DType with_short_blocks(DType dtype) {
  if (dtype == DType::q4_k) return DType::q5_0;
  if (dtype == DType::q5_k) return DType::q5_1;
  return dtype == DType::q6_k ? DType::q8_0 : dtype;
}

}  // namespace

Mix::Mix(const Graph& graph, DType main) : graph_(graph), main_(main) {
  int64_t query_rows = 0;
  for (const Buffer& buffer : graph.buffers) {
    layers_ = std::max(layers_, int64_t{buffer.layer} + 1);
    if (!is_weight(buffer) || !buffer.alias_of.empty()) continue;
    const std::string_view part = part_of(buffer);
    const int64_t rows = graph.shape_of(buffer).front();
    if (part == "v" || part == "qkv") values_.push_back(&buffer);
    if (part == "q") query_rows = rows;
    has_grouped_queries_ |= part == "v" && rows < query_rows;
    has_eight_experts_ |= part == "expert_down" && rows == 8;
    has_own_head_ |= part == "head";
  }
}

bool Mix::takes(const Buffer& matrix) { return part_of(matrix) != "layer_projection"; }

DType Mix::dtype_of(const Buffer& matrix, bool is_head) const {
  const std::string_view part = part_of(matrix);
  const bool is_table = part == "embedding" || part == "layer_table" || part == "ngram_table";
  const DType precise = main_ == DType::q8_0 ? DType::q8_0 : DType::q6_k;
  const DType wanted = is_head || (is_table && !has_own_head_) ? precise : wanted_for(matrix);
  return graph_.shape_of(matrix).back() % block_elements(wanted) == 0 ? wanted : with_short_blocks(wanted);
}

DType Mix::wanted_for(const Buffer& matrix) const {
  for (const Buffer* values : values_) {
    if (values == &matrix || are_parts_of_one_tensor(*values, matrix)) return of_values(*values);
  }
  const std::string_view part = part_of(matrix);
  if (has_eight_experts_ && part == "k") return DType::q8_0;
  if (has_eight_experts_ && part == "attention_out" && main_ == DType::q4_k) return DType::q5_k;
  const bool is_down =
      part == "down" || part == "expert_down" || part == "shared_down" || part == "mlp_mix_down";
  return is_down ? by_depth(matrix.layer, layers_) : main_;
}

DType Mix::of_values(const Buffer& matrix) const {
  if (has_eight_experts_) return DType::q8_0;
  const DType dtype = by_depth(std::ranges::find(values_, &matrix) - values_.begin(), std::ssize(values_));
  // In a model of 70B, the values are so small a share that another bit costs little.
  constexpr int64_t layers_of_70b = 80;
  return dtype == DType::q4_k && layers_ == layers_of_70b && has_grouped_queries_ ? DType::q5_k : dtype;
}

// The first and last eighth have more bits, and so has every third between them.
DType Mix::by_depth(int64_t index, int64_t count) const {
  const int64_t past_first = index - count / 8;
  const bool has_more = past_first < 0 || past_first % 3 == 2 || index >= count * 7 / 8;
  return has_more && (main_ == DType::q4_k || main_ == DType::q5_k) ? DType::q6_k : main_;
}

}  // namespace ck
