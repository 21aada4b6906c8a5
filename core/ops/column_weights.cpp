#include "ops/column_weights.hpp"

#include <algorithm>
#include <cmath>

#include "ir/quantize_search.hpp"
#include "support/error.hpp"

namespace ck {
namespace {

/// A column's size is taken from so many rows. With fewer than the least, it would be mostly chance.
constexpr int64_t sampled_rows = 256;
constexpr int64_t least_sampled_rows = 64;
/// Beyond this, a wrong guess costs more than a right one gains.
constexpr float highest_importance = 1000;

struct FloatWeight {
  Buffer buffer;
  Shape shape;
};

/// What tells of the size of one activation's columns.
struct Witnesses {
  /// Of the norm that writes it.
  std::optional<FloatWeight> gains;
  /// Those that multiply it.
  std::vector<FloatWeight> matrices;
};

/// The squares of a vector, or the sums of squares of a matrix's columns, as multiples of their median.
std::vector<float> relative_squares(const WeightSource& source, const FloatWeight& weight) {
  const RowReader read = source.open(weight.buffer, weight.shape);
  std::vector<float> row(weight.shape.back());
  std::vector<float> sums(row.size());
  const int64_t count = weight.shape.size() == 1 ? 1 : std::min(weight.shape[0], sampled_rows);
  for (int64_t i = 0; i < count; ++i) {
    read(i * weight.shape[0] / count, weight.shape.size() == 1 ? weight.shape[0] : 1,
         reinterpret_cast<std::byte*>(row.data()));
    for (size_t k = 0; k < row.size(); ++k) sums[k] += row[k] * row[k];
  }
  // The quantiser is the one to refuse such a weight, under its own name.
  std::ranges::replace_if(sums, [](float sum) { return !std::isfinite(sum); }, 0.0F);
  row = sums;
  const auto median = row.begin() + std::ssize(row) / 2;
  std::ranges::nth_element(row, median);
  for (float& sum : sums) sum = *median > 0 ? sum / *median : 1;
  return sums;
}

// An input is large where the norm before it has a large gain. And training leaves a column small where its
// input is large, most of all in the matrix of values, which so speaks for those of queries and keys too.
std::vector<float> guess_importance(const WeightSource& source, const Witnesses& witnesses, int64_t columns) {
  std::vector<float> smallest(columns, 1);
  for (const FloatWeight& matrix : witnesses.matrices)
    std::ranges::transform(smallest, relative_squares(source, matrix), smallest.begin(), std::ranges::min);
  std::vector<float> importance =
      witnesses.gains ? relative_squares(source, *witnesses.gains) : std::vector<float>(columns, 1);
  for (int64_t k = 0; k < columns; ++k) {
    const float size = std::max(smallest[k], 1 / highest_importance);
    importance[k] = std::min(std::max(importance[k], 1.0F) / (size * std::sqrt(size)), highest_importance);
  }
  return importance;
}

class WeightedColumns final : public WeightSource {
 public:
  WeightedColumns(const Graph& graph, std::shared_ptr<const WeightSource> weights)
      : weights_(std::move(weights)) {
    const BufferIndex buffers(graph);
    const auto bound_weight = [&](const Node& node, const char* arg,
                                  size_t rank) -> std::optional<FloatWeight> {
      if (node.bound(arg).empty()) return std::nullopt;
      Buffer buffer = buffers.storage(node.bound(arg));
      if (buffer.role != Role::weight || buffer.shape.size() != rank || reads_adapter(buffer))
        return std::nullopt;
      buffer.dtype = DType::fp32;
      return FloatWeight{buffer, graph.shape_of(buffer)};
    };
    for (const Node& node : graph.nodes) {
      if (auto gains = bound_weight(node, "gamma", 1))
        witnesses_[std::string(node.bound("out"))].gains = std::move(gains);
      const std::optional<FloatWeight> matrix = bound_weight(node, "weight", 2);
      if (!matrix) continue;
      const std::string input(node.bound("input"));
      inputs_.try_emplace(matrix->buffer.name, input);
      Witnesses& witnesses = witnesses_[input];
      // In a head it is the other way round: its large columns meet the large inputs.
      if (matrix->buffer.layer != no_layer && matrix->shape[0] >= least_sampled_rows)
        witnesses.matrices.push_back(*matrix);
    }
  }

  void check(const Buffer& weight, const Shape& shape) const override { weights_->check(weight, shape); }
  bool converts(const Buffer& weight) const override { return weights_->converts(weight); }
  bool reads_in_place(const Buffer& weight) const override {
    return !weighs(weight) && weights_->reads_in_place(weight);
  }

  RowReader open(const Buffer& weight, const Shape& shape) const override {
    check(weight, shape);
    if (!weighs(weight)) return weights_->open(weight, shape);
    const int64_t columns = shape.back();
    Witnesses witnesses = witnesses_.at(inputs_.at(weight.name));
    const auto is_unlike = [&](const FloatWeight& witness) { return witness.shape.back() != columns; };
    std::erase_if(witnesses.matrices, is_unlike);
    if (witnesses.gains && is_unlike(*witnesses.gains)) witnesses.gains.reset();
    Buffer floats = weight;
    floats.dtype = DType::fp32;
    return
        [read = weights_->open(floats, shape), importance = guess_importance(*weights_, witnesses, columns),
         subject = fmt::format("tensor '{}'", weight.source ? weight.source->tensor : weight.name),
         dtype = weight.dtype, columns](int64_t first, int64_t rows, std::byte* out) {
          std::vector<float> values(rows * columns);
          read(first, rows, reinterpret_cast<std::byte*>(values.data()));
          about(subject, [&] {
            for (int64_t row = 0; row < rows; ++row) {
              quantize_by_search(dtype, &values[row * columns], importance.data(),
                                 out + byte_size(dtype, row * columns), columns);
            }
          });
        };
  }

 private:
  bool weighs(const Buffer& weight) const {
    return (bit(weight.dtype) & searched_dtypes) != 0 && inputs_.contains(weight.name) && converts(weight);
  }

  std::shared_ptr<const WeightSource> weights_;
  /// By matrix, the activation that it multiplies.
  ByName<std::string> inputs_;
  /// By activation.
  ByName<Witnesses> witnesses_;
};

}  // namespace

std::shared_ptr<const WeightSource> with_weighted_columns(const Graph& graph,
                                                          std::shared_ptr<const WeightSource> weights) {
  return weights ? std::make_shared<WeightedColumns>(graph, std::move(weights)) : nullptr;
}

}  // namespace ck
