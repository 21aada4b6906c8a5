#include "ir/random_blocks.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <span>
#include <vector>

#include "support/split_mix.hpp"

namespace ck {
namespace {

void store_as_fp16(std::byte* to, float value) {
  const uint16_t half = ck_fp32_to_fp16(value);
  std::memcpy(to, &half, sizeof half);
}

double mean_of(const std::vector<float>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

}  // namespace

void set_block_factors(DType dtype, std::byte* block, float scale, float minimum) {
  const BlockFormat& format = traits_of(dtype).block;
  std::byte* const field = block + format.scale_at;
  if (format.minimum_at) store_as_fp16(block + *format.minimum_at, minimum);
  switch (format.scale_form) {
    case ScaleForm::fp16:
      store_as_fp16(field, scale);
      break;
    case ScaleForm::fp16_in_nibbles:
      for (int i = 0; i < 4; ++i) {
        const auto nibble = static_cast<std::byte>(ck_fp32_to_fp16(scale) >> (4 * i));
        field[2 * i + 1] = (field[2 * i + 1] & std::byte{15}) | nibble << 4;
      }
      break;
    case ScaleForm::exponent:
      *field = static_cast<std::byte>((ck_fp32_to_bits(scale) + (1U << 22)) >> 23);
      break;
    case ScaleForm::fp32_before_e4m3:
      std::memcpy(field, &scale, sizeof scale);
      for (std::byte& code : std::span(field + sizeof scale, format.elements)) {
        if ((code & std::byte{0x7F}) == std::byte{0x7F}) code ^= std::byte{1};
      }
      break;
  }
}

RandomBlocks::RandomBlocks(DType dtype, float deviation) : dtype_(dtype) {
  constexpr int64_t sample_size = 16384;
  std::vector<std::byte> bytes(byte_size(dtype, sample_size));
  std::vector<float> values(sample_size);
  const auto sample_mean = [&](float minimum) {
    minimum_ = minimum;
    write(0, 0, sample_size / block_elements(dtype), bytes.data());
    convert(dtype, bytes.data(), DType::fp32, values.data(), sample_size);
    return mean_of(values);
  };
  const double mean = sample_mean(0);
  if (traits_of(dtype).block.minimum_at) sample_mean(static_cast<float>(mean / (mean - sample_mean(1))));
  for (float& value : values) value *= value;
  scale_ = deviation / static_cast<float>(std::sqrt(mean_of(values)));
  minimum_ *= scale_;
}

void RandomBlocks::write(uint64_t seed, int64_t first, int64_t count, std::byte* out) const {
  const int64_t bytes = traits_of(dtype_).block.bytes;
  for (int64_t index = first; index < first + count; ++index, out += bytes) {
    const uint64_t stream = split_mix(seed, index);
    for (int64_t at = 0; at < bytes; at += sizeof stream) {
      const uint64_t bits = split_mix(stream, at);
      std::memcpy(out + at, &bits, std::min<int64_t>(sizeof bits, bytes - at));
    }
    // Codes are not symmetric about zero, so scales take both signs.
    const float sign = stream % 2 == 0 || traits_of(dtype_).block.minimum_at ? 1 : -1;
    set_block_factors(dtype_, out, sign * scale_, minimum_);
  }
}

}  // namespace ck
