// Where the members of a `Source` put a weight's rows, for those who read tensors and those who write them.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/graph.hpp"

namespace ck {

inline constexpr int64_t max_pieces = 4096;

/// A weight without a source reads the tensor of its own name.
Source source_of(const Buffer& weight);
/// The stored tensors that it reads: one, or each of its pieces in order.
std::vector<std::string> tensors_of(const Source& source);

std::string_view name_of(Transform transform);
std::optional<Transform> parse_transform(std::string_view name);

/// A weight as `matrices` of `rows` by `columns`. A vector has one column.
class SourceLayout {
 public:
  /// Fails unless the source can give a weight of that shape.
  SourceLayout(Source source, const Shape& shape);

  const Source& source() const { return source_; }
  bool is_stack() const { return row_axis_ > 0; }
  int64_t matrices() const { return matrices_; }
  int64_t rows() const { return rows_; }
  int64_t columns() const { return columns_; }
  /// Of each matrix, as it is stored.
  int64_t total_rows() const { return source_.total_rows == 0 ? rows_ : source_.total_rows; }
  /// Of all the pieces together.
  const Shape& stored_shape() const { return stored_shape_; }

  /// Where a matrix's row lies in the stored matrix.
  int64_t stored_row(int64_t row) const;
  /// How many rows from that one on follow each other there too.
  int64_t adjacent_rows(int64_t row) const;

 private:
  void check_rows() const;

  Source source_;
  int64_t row_axis_ = 0;
  int64_t matrices_ = 1;
  int64_t rows_ = 0;
  int64_t columns_ = 1;
  Shape stored_shape_;
};

}  // namespace ck
