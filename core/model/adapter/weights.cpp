#include "model/adapter/weights.hpp"

#include <span>
#include <utility>
#include <vector>

namespace ck::peft {
namespace {

Buffer as_fp32(Buffer weight) {
  weight.dtype = DType::fp32;
  return weight;
}

/// Reads rows as fp32, and lets `change(first_row, values)` work on them before they become `dtype`.
RowReader changing(RowReader read_fp32, const Shape& shape, DType dtype, auto change) {
  return [read = std::move(read_fp32), columns = element_count(std::span(shape).subspan(1)), dtype,
          change = std::move(change)](int64_t first, int64_t rows, std::byte* out) {
    std::vector<float> values(rows * columns);
    read(first, rows, reinterpret_cast<std::byte*>(values.data()));
    change(first, std::span(values));
    convert(DType::fp32, values.data(), dtype, out, rows * columns);
  };
}

class BaseAndAdapter final : public WeightSource {
 public:
  BaseAndAdapter(std::shared_ptr<const WeightSource> base, std::shared_ptr<const StoredTensors> adapter)
      : base_(std::move(base)), adapter_(std::move(adapter)) {}

  void check(const Buffer& weight, const Shape& shape) const override {
    reads_adapter(weight) ? adapter_->check(weight, shape) : base_->check(weight, shape);
  }

  RowReader open(const Buffer& weight, const Shape& shape) const override {
    if (!reads_adapter(weight)) return base_->open(weight, shape);
    const double scale = weight.source->scale;
    if (scale == 1) return adapter_->open(weight, shape);
    check(weight, shape);
    return changing(adapter_->open(as_fp32(weight), shape), shape, weight.dtype,
                    [scale](int64_t /*first*/, std::span<float> values) {
                      for (float& value : values) value = static_cast<float>(value * scale);
                    });
  }

  bool reads_in_place(const Buffer& weight) const override {
    return !reads_adapter(weight) && base_->reads_in_place(weight);
  }
  bool converts(const Buffer& weight) const override {
    return !reads_adapter(weight) && base_->converts(weight);
  }

 private:
  std::shared_ptr<const WeightSource> base_;
  std::shared_ptr<const StoredTensors> adapter_;
};

/// Adds `left` [rows, rank] times `right` [rank, columns] to some of the rows.
struct ProductAdder {
  std::vector<float> left, right;
  int64_t rank, columns;

  void operator()(int64_t first, std::span<float> values) const {
    std::vector<float> change;
    for (int64_t row = 0; row < std::ssize(values) / columns; ++row) {
      change.assign(columns, 0);
      for (int64_t r = 0; r < rank; ++r) {
        const float factor = left[(first + row) * rank + r];
        for (int64_t k = 0; k < columns; ++k) change[k] += factor * right[r * columns + k];
      }
      for (int64_t k = 0; k < columns; ++k) values[row * columns + k] += change[k];
    }
  }
};

class MergedWeights final : public WeightSource {
 public:
  MergedWeights(std::shared_ptr<const WeightSource> parts, Adaptation adaptation)
      : parts_(std::move(parts)), adaptation_(std::move(adaptation)), buffers_(adaptation_.graph) {}

  void check(const Buffer& weight, const Shape& shape) const override {
    parts_->check(as_stored(weight), shape);
  }

  RowReader open(const Buffer& weight, const Shape& shape) const override {
    const auto found = adaptation_.updates.find(weight.name);
    if (found == adaptation_.updates.end()) return parts_->open(as_stored(weight), shape);
    const LowRank& update = found->second;
    const int64_t rank = adaptation_.graph.shape_of(update.b).back();
    ProductAdder adder{read_whole(update.of_table ? update.a : update.b),
                       read_whole(update.of_table ? transposed(update.b) : update.a), rank, shape.back()};
    return changing(parts_->open(as_fp32(as_stored(weight)), shape), shape, weight.dtype, std::move(adder));
  }

  bool reads_in_place(const Buffer& weight) const override {
    return !adaptation_.updates.contains(weight.name) && parts_->reads_in_place(as_stored(weight));
  }
  bool converts(const Buffer& weight) const override {
    return adaptation_.updates.contains(weight.name) ? weight.dtype != DType::fp32
                                                     : parts_->converts(as_stored(weight));
  }

 private:
  Buffer as_stored(const Buffer& weight) const {
    Buffer stored = buffers_.storage(weight.name);
    stored.dtype = weight.dtype;
    return stored;
  }

  static Buffer transposed(Buffer matrix) {
    std::swap(matrix.shape[0], matrix.shape[1]);
    matrix.source->transpose = !matrix.source->transpose;
    return matrix;
  }

  std::vector<float> read_whole(const Buffer& matrix) const {
    const Shape shape = adaptation_.graph.shape_of(matrix);
    std::vector<float> values(element_count(shape));
    parts_->open(matrix, shape)(0, shape[0], reinterpret_cast<std::byte*>(values.data()));
    return values;
  }

  std::shared_ptr<const WeightSource> parts_;
  Adaptation adaptation_;
  BufferIndex buffers_;
};

}  // namespace

std::shared_ptr<const WeightSource> with_adapter_tensors(std::shared_ptr<const WeightSource> base,
                                                         std::shared_ptr<const StoredTensors> adapter) {
  return std::make_shared<BaseAndAdapter>(std::move(base), std::move(adapter));
}

std::shared_ptr<const WeightSource> merged_weights(std::shared_ptr<const WeightSource> parts,
                                                   Adaptation adaptation) {
  return std::make_shared<MergedWeights>(std::move(parts), std::move(adaptation));
}

}  // namespace ck::peft
