#include "helpers/tensors.hpp"

#include <cmath>

#include "support/error.hpp"

namespace ck::test {

Tensor tensor_of(const std::vector<float>& values, Shape shape, DType dtype) {
  Tensor tensor{dtype, std::move(shape), std::vector<std::byte>(byte_size(dtype, std::ssize(values)))};
  convert(DType::fp32, values.data(), dtype, tensor.bytes.data(), std::ssize(values));
  return tensor;
}

std::vector<float> floats_of(const Tensor& tensor) {
  std::vector<float> values(element_count(tensor.shape));
  convert(tensor.dtype, tensor.bytes.data(), DType::fp32, values.data(), std::ssize(values));
  return values;
}

double relative_rms(std::span<const float> actual, std::span<const float> expected) {
  if (actual.size() != expected.size())
    fail("{} values, where {} were expected", actual.size(), expected.size());
  double error = 0;
  double size = 0;
  for (size_t i = 0; i < actual.size(); ++i) {
    error += std::pow(actual[i] - expected[i], 2);
    size += std::pow(expected[i], 2);
  }
  return std::sqrt(error / size);
}

}  // namespace ck::test
