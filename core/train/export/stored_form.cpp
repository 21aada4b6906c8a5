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
constexpr const char* read_by_several = "several weights read it, and may now differ";

int64_t row_length(const Shape& shape) { return element_count(std::span(shape).subspan(1)); }

struct RowOrigin {
  const WeightValues* part = nullptr;
  int64_t row = 0;
};

// A stack that is stored as it is needs no cutting up.
SourceLayout layout_of(const WeightValues& part) {
  Source source = part.source;
  if (source.total_rows == 0 && source.interleaved_heads == 0 && !source.transpose && source.pieces == 0)
    source.row_axis = 0;
  SourceLayout layout(source, part.shape);
  if (source.pieces != 0 && !layout.is_stack()) fail("it is a table that is stored in pieces");
  return layout;
}

/// For each row of the tensor, before any transposition.
std::vector<RowOrigin> origins_of(const Parts& parts) {
  const WeightValues& first = parts.front();
  std::vector<RowOrigin> origins(layout_of(first).total_rows());
  for (const WeightValues& part : parts) {
    const SourceLayout layout = layout_of(part);
    const bool alike =
        !layout.is_stack() && part.source.transpose == first.source.transpose &&
        layout.total_rows() == std::ssize(origins) &&
        std::ranges::equal(std::span(part.shape).subspan(1), std::span(first.shape).subspan(1));
    if (!alike) fail("{}", read_by_several);
    for (int64_t row = 0; row < layout.rows(); ++row) {
      if (std::exchange(origins[layout.stored_row(row)], {&part, row}).part != nullptr)
        fail("{}", read_by_several);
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

/// What a stack has at one index of its first axis.
WeightValues member_of(const WeightValues& stack, int64_t index) {
  WeightValues member{stack.source, Shape(stack.shape.begin() + 1, stack.shape.end())};
  member.source.pieces = 0;
  if (member.source.row_axis) --*member.source.row_axis;
  member.open = [open = stack.open, index, shape = member.shape]() -> FloatRows {
    std::vector<float> values(element_count(shape));
    open()(index, 1, values.data());
    return [values = std::move(values), length = row_length(shape)](int64_t first, int64_t rows, float* out) {
      std::copy_n(values.data() + first * length, rows * length, out);
    };
  };
  return member;
}

Parts members_of(const Parts& stacks, int64_t index) {
  Parts members;
  for (const WeightValues& stack : stacks) {
    if (!layout_of(stack).is_stack() || stack.shape[0] != stacks.front().shape[0])
      fail("{}", read_by_several);
    members.push_back(member_of(stack, index));
  }
  return members;
}

StreamedTensor tensor_of(const Parts& parts, DType dtype) {
  if (layout_of(parts.front()).is_stack()) {
    const int64_t count = parts.front().shape[0];
    Shape shape = tensor_of(members_of(parts, 0), dtype).shape;
    shape.insert(shape.begin(), count);
    return {dtype, shape, [=](const ByteSink& sink) {
              for (int64_t i = 0; i < count; ++i) tensor_of(members_of(parts, i), dtype).produce(sink);
            }};
  }
  Shape shape = parts.front().shape;
  shape[0] = std::ssize(origins_of(parts));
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
  const auto writing = [](const std::string& tensor) {
    return fmt::format("tensor '{}' cannot be written", tensor);
  };
  for (WeightValues& weight : weights) {
    if (weight.source.pieces == 0) {
      groups[weight.source.tensor].push_back(std::move(weight));
      continue;
    }
    about(writing(weight.source.tensor), [&] { layout_of(weight); });
    for (int64_t i = 0; const std::string& piece : tensors_of(weight.source))
      groups[piece].push_back(member_of(weight, i++));
  }
  ByName<StreamedTensor> tensors;
  for (const auto& group : groups) {
    const bool is_vector = group.second.front().shape.size() == 1 || group.first.ends_with("bias");
    tensors[group.first] =
        about(writing(group.first), [&] { return tensor_of(group.second, is_vector ? DType::fp32 : dtype); });
  }
  return tensors;
}

}  // namespace ck
