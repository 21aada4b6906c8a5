#pragma once

#include "model/model.hpp"

namespace ck::fuzz {

/// Reads the first and the last row of every weight, into memory of just that size.
inline void read_weights(const Model& model) {
  for (const Buffer& weight : model.graph.buffers) {
    if (weight.role != Role::weight || !weight.alias_of.empty()) continue;
    const Shape shape = model.graph.shape_of(weight);
    const RowReader read = model.weights->open(weight, shape);
    std::vector<std::byte> out(byte_size(weight.dtype, element_count(shape)) / shape[0]);
    for (const int64_t row : {int64_t{0}, shape[0] - 1}) read(row, 1, out.data());
  }
}

}  // namespace ck::fuzz
