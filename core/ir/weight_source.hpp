#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

#include "ir/graph.hpp"

namespace ck {

/// Writes `rows` rows of a weight, from `first_row` on, in the buffer's dtype. A row is one index of
/// the outermost axis. It is called from several threads at once.
using RowReader = std::function<void(int64_t first_row, int64_t rows, std::byte* out)>;

/// Supplies the values of a graph's weights, a few rows at a time, so that the runtime never holds
/// a model twice.
class WeightSource {
 public:
  virtual ~WeightSource() = default;

  /// Fails, naming the tensor and the cause, unless `open` can supply this weight. Reads no data.
  virtual void check(const Buffer& weight, const Shape& shape) const = 0;
  virtual RowReader open(const Buffer& weight, const Shape& shape) const = 0;
  /// Whether the weight's reader holds no copy of it and allocates nothing, so that a step may call it.
  virtual bool reads_in_place(const Buffer& /*weight*/) const { return false; }
  /// Whether the weight, which has passed `check`, is made from values that are kept in another dtype.
  virtual bool converts(const Buffer& /*weight*/) const { return false; }
};

}  // namespace ck
