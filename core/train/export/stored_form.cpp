#include "train/export/stored_form.hpp"

#include <algorithm>

#include "support/error.hpp"

namespace ck {
namespace {

/// The weights of one tensor, in the order of their rows.
using Parts = std::vector<WeightValues>;

constexpr int64_t band_elements = 1 << 18;

int64_t row_length(const Shape& shape) { return element_count(std::span(shape).subspan(1)); }

/// Before any transposition.
Shape joined_shape(const Parts& parts) {
  const WeightValues& first = parts.front();
  Shape shape = first.shape;
  shape[0] = 0;
  for (const WeightValues& part : parts) {
    const bool alike = part.source.transpose == first.source.transpose &&
                       std::ranges::equal(std::span(part.shape).subspan(1), std::span(shape).subspan(1));
    if (!alike || part.source.first_row < shape[0]) fail("several weights read it, and may now differ");
    shape[0] += part.shape[0];
  }
  for (const WeightValues& part : parts) {
    if (shape[0] != std::max(part.source.total_rows, part.shape[0])) fail("the graph has only a part of it");
  }
  return shape;
}

FloatRows open_in_stored_order(const WeightValues& part) {
  FloatRows read = part.open();
  if (part.source.interleaved_heads == 0) return read;
  return [read = std::move(read), head_rows = part.shape[0] / part.source.interleaved_heads,
          length = row_length(part.shape)](int64_t first, int64_t rows, float* out) {
    for (int64_t row = first; row < first + rows; ++row) {
      const int64_t in_head = row % head_rows;
      read(row - in_head + in_head % 2 * (head_rows / 2) + in_head / 2, 1, out + (row - first) * length);
    }
  };
}

/// Visits the joined rows, a band at a time.
void for_each_band(const Parts& parts, const std::function<void(std::span<const float>)>& visit) {
  const int64_t length = row_length(parts.front().shape);
  const int64_t band_rows = std::max<int64_t>(band_elements / length, 1);
  std::vector<float> band;
  for (const WeightValues& part : parts) {
    const FloatRows read = open_in_stored_order(part);
    for (int64_t first = 0; first < part.shape[0]; first += band_rows) {
      const int64_t rows = std::min(band_rows, part.shape[0] - first);
      band.resize(rows * length);
      read(first, rows, band.data());
      visit(band);
    }
  }
}

void emit(std::span<const float> values, DType dtype, const ByteSink& sink) {
  if (dtype == DType::fp32) return sink(std::as_bytes(values));
  std::vector<std::byte> bytes(byte_size(dtype, std::ssize(values)));
  convert(DType::fp32, values.data(), dtype, bytes.data(), std::ssize(values));
  sink(bytes);
}

std::vector<float> transposed(const Parts& parts, int64_t rows, int64_t columns) {
  std::vector<float> result(rows * columns);
  int64_t first = 0;
  for_each_band(parts, [&](std::span<const float> band) {
    const int64_t count = std::ssize(band) / columns;
    for (int64_t column = 0; column < columns; ++column) {
      for (int64_t row = 0; row < count; ++row)
        result[column * rows + first + row] = band[row * columns + column];
    }
    first += count;
  });
  return result;
}

StreamedTensor tensor_of(const Parts& parts, DType matrix_dtype) {
  const Shape shape = joined_shape(parts);
  const DType dtype = shape.size() > 1 ? matrix_dtype : DType::fp32;
  if (parts.front().source.transpose) {
    return {dtype, {shape[1], shape[0]}, [=](const ByteSink& sink) {
              emit(transposed(parts, shape[0], shape[1]), dtype, sink);
            }};
  }
  return {dtype, shape, [=](const ByteSink& sink) {
            for_each_band(parts, [&](std::span<const float> band) { emit(band, dtype, sink); });
          }};
}

}  // namespace

ByName<StreamedTensor> stored_form(std::vector<WeightValues> weights, DType dtype) {
  std::ranges::sort(weights, {}, [](const WeightValues& weight) { return weight.source.first_row; });
  ByName<Parts> groups;
  for (const WeightValues& weight : weights) groups[weight.source.tensor].push_back(weight);
  ByName<StreamedTensor> tensors;
  for (const auto& group : groups) {
    tensors[group.first] = about(fmt::format("tensor '{}' cannot be written", group.first),
                                 [&] { return tensor_of(group.second, dtype); });
  }
  return tensors;
}

}  // namespace ck
