#include "ir/source_layout.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "support/error.hpp"

namespace ck {
namespace {

constexpr std::array<std::string_view, 3> transform_names{"none", "plus_one", "minus_exp"};

}  // namespace

Source source_of(const Buffer& weight) { return weight.source.value_or(Source{weight.name}); }

std::vector<std::string> tensors_of(const Source& source) {
  if (source.pieces == 0) return {source.tensor};
  const size_t place = source.tensor.find("{}");
  if (place == std::string::npos) fail("'{}' has no {{}} for the number of a piece", source.tensor);
  if (source.pieces > max_pieces) fail("{} pieces are over the limit of {}", source.pieces, max_pieces);
  std::vector<std::string> tensors(source.pieces, source.tensor);
  for (int64_t i = 0; i < source.pieces; ++i) tensors[i].replace(place, 2, std::to_string(i));
  return tensors;
}

std::string_view name_of(Transform transform) { return transform_names.at(static_cast<size_t>(transform)); }

std::optional<Transform> parse_transform(std::string_view name) {
  const auto* found = std::ranges::find(transform_names, name);
  if (found == transform_names.end()) return std::nullopt;
  return static_cast<Transform>(found - transform_names.begin());
}

SourceLayout::SourceLayout(Source source, const Shape& shape)
    : source_(std::move(source)),
      row_axis_(source_.row_axis.value_or(std::max<int64_t>(std::ssize(shape) - 2, 0))),
      stored_shape_(shape) {
  if (row_axis_ < 0 || row_axis_ >= std::ssize(shape)) fail("it has no axis {}", row_axis_);
  matrices_ = element_count(std::span(shape).first(row_axis_));
  rows_ = shape[row_axis_];
  columns_ = element_count(std::span(shape).subspan(row_axis_ + 1));
  check_rows();
  if (is_stack() && source_.pieces != 0 && source_.pieces != shape[0])
    fail("{} pieces do not make a stack of {}", source_.pieces, shape[0]);
  stored_shape_[row_axis_] = total_rows();
  if (!source_.transpose) return;
  if (std::ssize(shape) != row_axis_ + 2) fail("only a matrix can be transposed");
  if (!is_stack() && source_.pieces != 0) fail("a matrix in pieces cannot be transposed");
  std::swap(stored_shape_[row_axis_], stored_shape_.back());
}

void SourceLayout::check_rows() const {
  int64_t spanned = rows_;
  if (source_.run_rows != 0) {
    if (source_.run_rows < 0 || source_.run_stride < source_.run_rows || rows_ % source_.run_rows != 0)
      fail("{} rows are not runs of {} in each {}", rows_, source_.run_rows, source_.run_stride);
    spanned = element_count(Shape{rows_ / source_.run_rows - 1, source_.run_stride}) + source_.run_rows;
  }
  if (source_.first_row < 0 || total_rows() < spanned || source_.first_row > total_rows() - spanned)
    fail("{} rows from row {} on do not fit in {} rows", spanned, source_.first_row, total_rows());
  if (source_.interleaved_heads != 0 && rows_ % (2 * source_.interleaved_heads) != 0)
    fail("{} rows are not {} heads of two halves", rows_, source_.interleaved_heads);
}

int64_t SourceLayout::stored_row(int64_t row) const {
  if (source_.interleaved_heads != 0) {
    const int64_t half = rows_ / source_.interleaved_heads / 2;
    const int64_t in_head = row % (2 * half);
    row += in_head % half * 2 + in_head / half - in_head;
  }
  if (source_.run_rows != 0) row = row / source_.run_rows * source_.run_stride + row % source_.run_rows;
  return source_.first_row + row;
}

int64_t SourceLayout::adjacent_rows(int64_t row) const {
  if (source_.interleaved_heads != 0) return 1;
  return source_.run_rows == 0 ? rows_ - row : source_.run_rows - row % source_.run_rows;
}

}  // namespace ck
