// Between tensors and plain numbers.
#pragma once

#include <span>
#include <vector>

#include "ir/dtype.hpp"

namespace ck::test {

/// The values, rounded to `dtype`.
Tensor tensor_of(const std::vector<float>& values, Shape shape, DType dtype = DType::fp32);

/// The elements as they are stored.
template <class T>
std::span<const T> values_of(const Tensor& tensor) {
  return {reinterpret_cast<const T*>(tensor.bytes.data()), tensor.bytes.size() / sizeof(T)};
}

/// The elements of a tensor of any floating-point dtype.
std::vector<float> floats_of(const Tensor& tensor);

double relative_rms(std::span<const float> actual, std::span<const float> expected);

}  // namespace ck::test
