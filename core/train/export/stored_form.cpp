#include "train/export/stored_form.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "ir/source_layout.hpp"
#include "support/error.hpp"

namespace ck {
namespace {

/// The weights of one tensor.
using Parts = std::vector<WeightValues>;

constexpr int64_t band_elements = 1 << 18;

int64_t row_length(const Shape& shape) { return element_count(std::span(shape).subspan(1)); }

struct RowOrigin {
  const WeightValues* part = nullptr;
  int64_t row = 0;
};

SourceLayout layout_of(const WeightValues& part) {
  Source source = part.source;
  if (source.pieces != 0) fail("it is stored in pieces");
  if (source.total_rows == 0 && source.interleaved_heads == 0 && !source.transpose) source.row_axis = 0;
  SourceLayout layout(source, part.shape);
  if (layout.is_stack()) fail("it is a stack that is stored in another order");
  return layout;
}

/// For each row of the tensor, before any transposition.
std::vector<RowOrigin> origins_of(const Parts& parts) {
  const WeightValues& first = parts.front();
  std::vector<RowOrigin> origins(layout_of(first).total_rows());
  constexpr const char* shared = "several weights read it, and may now differ";
  for (const WeightValues& part : parts) {
    const SourceLayout layout = layout_of(part);
    const bool alike =
        part.source.transpose == first.source.transpose && layout.total_rows() == std::ssize(origins) &&
        std::ranges::equal(std::span(part.shape).subspan(1), std::span(first.shape).subspan(1));
    if (!alike) fail("{}", shared);
    for (int64_t row = 0; row < layout.rows(); ++row) {
      if (std::exchange(origins[layout.stored_row(row)], {&part, row}).part != nullptr) fail("{}", shared);
    }
  }
  if (std::ranges::count(origins, nullptr, &RowOrigin::part) != 0) fail("the graph has only a part of it");
  return origins;
}

void undo(Transform transform, std::span<float> values) {
  if (transform == Transform::none) return;
  for (float& value : values) {
    if (transform == Transform::minus_exp && value > 0) fail("a weight that is stored as log(-x) is above 0");
    value = transform == Transform::plus_one ? value - 1 : std::log(-value);
  }
}

/// Visits the joined rows, a band at a time.
void for_each_band(const Parts& parts, const std::function<void(std::span<const float>)>& visit) {
  const std::vector<RowOrigin> origins = origins_of(parts);
  std::vector<FloatRows> readers;
  for (const WeightValues& part : parts) readers.push_back(part.open());
  const int64_t length = row_length(parts.front().shape);
  const int64_t band_rows = std::max<int64_t>(band_elements / length, 1);
  std::vector<float> band;
  for (int64_t first = 0; first < std::ssize(origins); first += band_rows) {
    const int64_t end = std::min(first + band_rows, std::ssize(origins));
    band.resize((end - first) * length);
    for (int64_t row = first, count = 0; row < end; row += count) {
      const RowOrigin& start = origins[row];
      count = 1;
      while (row + count < end && origins[row + count].part == start.part &&
             origins[row + count].row == start.row + count)
        ++count;
      const std::span<float> values = std::span(band).subspan((row - first) * length, count * length);
      readers[start.part - parts.data()](start.row, count, values.data());
      undo(start.part->source.transform, values);
    }
    visit(band);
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
  Shape shape = parts.front().shape;
  shape[0] = std::ssize(origins_of(parts));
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
  ByName<Parts> groups;
  for (WeightValues& weight : weights) groups[weight.source.tensor].push_back(std::move(weight));
  ByName<StreamedTensor> tensors;
  for (const auto& group : groups) {
    tensors[group.first] = about(fmt::format("tensor '{}' cannot be written", group.first),
                                 [&] { return tensor_of(group.second, dtype); });
  }
  return tensors;
}

}  // namespace ck
