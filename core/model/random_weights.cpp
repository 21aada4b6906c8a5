#include "model/random_weights.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "ir/quantize_search.hpp"
#include "ir/random_blocks.hpp"
#include "support/error.hpp"
#include "support/split_mix.hpp"

namespace ck {
namespace {

struct Uniform {
  float centre;
  float half_width;

  float operator()(uint64_t bits) const {
    return centre + half_width * (static_cast<float>(static_cast<int32_t>(bits >> 32)) * 0x1p-31F);
  }
};

// A matrix keeps the variance of its input. A vector is a norm's weight unless it is called a bias,
// or a rate of decay, which is negative.
Uniform distribution_for(const Buffer& weight, const Shape& shape) {
  if (shape.size() > 1) return {0, std::sqrt(3 / static_cast<float>(shape.back()))};
  if (weight.name.ends_with("rate.weight")) return {-0.11F, 0.1F};
  return {weight.name.ends_with("bias") ? 0.0F : 1.0F, 0.1F};
}

}  // namespace

void RandomWeights::check(const Buffer& weight, const Shape& shape) const {
  if (shape.empty() || weight.dtype == DType::int32) {
    fail("weight '{}': it needs an axis and a floating-point dtype", weight.name);
  }
}

RowReader RandomWeights::open(const Buffer& weight, const Shape& shape) const {
  check(weight, shape);
  const uint64_t stream = seed_for(weight.name, seed_);
  const int64_t columns = element_count(std::span(shape).subspan(1));
  const Uniform uniform = distribution_for(weight, shape);
  if ((bit(weight.dtype) & conversion_targets & ~searched_dtypes) == 0) {
    const RandomBlocks blocks(weight.dtype, uniform.half_width / std::numbers::sqrt3_v<float>);
    const int64_t per_row = columns / block_elements(weight.dtype);
    return [stream, blocks, per_row](int64_t first_row, int64_t rows, std::byte* out) {
      blocks.write(stream, first_row * per_row, rows * per_row, out);
    };
  }
  return [stream, columns, uniform, dtype = weight.dtype](int64_t first_row, int64_t rows, std::byte* out) {
    constexpr int64_t chunk = 4096;
    std::array<float, chunk> values;
    for (int64_t done = 0; done < rows * columns; done += chunk) {
      const int64_t count = std::min(chunk, rows * columns - done);
      const int64_t first = first_row * columns + done;
      for (int64_t i = 0; i < count; ++i) values[i] = uniform(split_mix(stream, first + i));
      convert(DType::fp32, values.data(), dtype, out + byte_size(dtype, done), count);
    }
  };
}

}  // namespace ck
