#pragma once

#include <algorithm>
#include <vector>

#include "ir/weight_source.hpp"

namespace ck::test {

/// All of a weight, read `batch` rows at a time.
inline std::vector<float> read_all(const WeightSource& source, const Buffer& weight, const Shape& shape,
                                   int64_t batch) {
  const int64_t count = element_count(shape);
  std::vector<std::byte> bytes(byte_size(weight.dtype, count));
  const RowReader read = source.open(weight, shape);
  for (int64_t row = 0; row < shape[0]; row += batch) {
    read(row, std::min(batch, shape[0] - row), &bytes[row * bytes.size() / shape[0]]);
  }
  std::vector<float> values(count);
  convert(weight.dtype, bytes.data(), DType::fp32, values.data(), count);
  return values;
}

}  // namespace ck::test
