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

/// Element `index` of a weight that is no matrix.
float initial_element(Initial initial, const Source& source, uint64_t stream, int64_t index) {
  if (initial == Initial::ones) return 1;
  if (initial != Initial::log_of_uniform && initial != Initial::log_of_count) {
    if (source.transform == Transform::minus_exp) return -1;
    return source.tensor.ends_with("bias") || source.tensor.ends_with("bias.weight") ? 0 : 1;
  }
  const float share = static_cast<float>(split_mix(stream, index) >> 40) * 0x1p-24F;
  const float size =
      initial == Initial::log_of_count ? static_cast<float>(index + 1) : std::lerp(0.01F, 16.0F, share);
  return source.transform == Transform::minus_exp ? -size : std::log(size);
}

}  // namespace

void InitialWeights::check(const Buffer& weight, const Shape& shape) const {
  RandomWeights(options_.seed).check(weight, shape);
}

RowReader InitialWeights::open(const Buffer& weight, const Shape& shape) const {
  check(weight, shape);
  const Source source = source_of(weight);
  const std::string& tensor = source.tensor;
  const uint64_t stream = seed_for(weight.name, options_.seed);
  const bool matrix = shape.size() > 1 && !tensor.ends_with("bias");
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
      const float constant = matrix ? 0 : initial_element(initial, source, stream, row);
      for (int64_t i = 0; i < columns; ++i) {
        values[i] = random ? deviation * standard_normal(split_mix(stream, row * columns + i)) : constant;
      }
      convert(DType::fp32, values.data(), dtype, out, columns);
    }
  };
}

}  // namespace ck
