#include "train/start/initial_weights.hpp"

#include <cmath>
#include <numbers>

#include "formats/stored_tensors.hpp"
#include "model/random_weights.hpp"
#include "support/split_mix.hpp"

namespace ck {
namespace {

/// By Box and Muller's method.
float standard_normal(uint64_t bits) {
  const float above_zero = static_cast<float>((bits >> 40) + 1) * 0x1p-24F;
  const float turn = static_cast<float>(bits & 0xFFFFFF) * 0x1p-24F;
  return std::sqrt(-2 * std::log(above_zero)) * std::cos(2 * std::numbers::pi_v<float> * turn);
}

}  // namespace

void InitialWeights::check(const Buffer& weight, const Shape& shape) const {
  RandomWeights(options_.seed).check(weight, shape);
}

RowReader InitialWeights::open(const Buffer& weight, const Shape& shape) const {
  check(weight, shape);
  const std::string tensor = source_of(weight).tensor;
  const uint64_t stream = seed_for(weight.name, options_.seed);
  const bool matrix = shape.size() > 1 && !tensor.ends_with("bias");
  const float constant = matrix || tensor.ends_with("bias") ? 0 : 1;
  const Part* part = find_part(options_.families, tensor);
  const Initial initial = part == nullptr ? Initial::normal : part->initial;
  const double narrowing = initial == Initial::narrowed_by_depth ? std::sqrt(2 * options_.layers) : 1;
  const auto deviation = static_cast<float>(options_.deviation / narrowing);
  const int64_t zero_row = initial == Initial::zero_padding_row ? options_.padding_row.value_or(-1) : -1;
  const int64_t columns = element_count(std::span(shape).subspan(1));

  return [=, dtype = weight.dtype](int64_t first_row, int64_t rows, std::byte* out) {
    std::vector<float> values(columns);
    for (int64_t row = first_row; row < first_row + rows; ++row, out += byte_size(dtype, columns)) {
      const bool random = matrix && row != zero_row;
      for (int64_t i = 0; i < columns; ++i) {
        values[i] = random ? deviation * standard_normal(split_mix(stream, row * columns + i)) : constant;
      }
      convert(DType::fp32, values.data(), dtype, out, columns);
    }
  };
}

}  // namespace ck
