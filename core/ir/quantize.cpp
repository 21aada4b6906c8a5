#include "ir/quantize.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include <ckernel/blocks.h>

#include "support/error.hpp"

namespace ck {
namespace {

constexpr int run_length = CK_RUN_LENGTH;

/// Starts a block with its scale, and returns the factor that takes values to codes.
float write_scale(float scale, float largest, std::byte* block) {
  const uint16_t stored = ck_fp32_to_fp16(scale);
  if (!std::isfinite(ck_fp16_to_fp32(stored))) fail("a weight of magnitude {} cannot be quantised", largest);
  std::memcpy(block, &stored, sizeof stored);
  return std::isnormal(scale) ? 1 / scale : 0;
}

// As std::round, which is a library call on baseline x86-64.
int round_half_away(float value) { return static_cast<int>(value + std::copysign(0x1.fffffep-2F, value)); }

}  // namespace

// Magnitudes order as their bits do, with NaNs on top, and integers vectorise.
float largest_magnitude(const float* run) {
  uint32_t largest = 0;
  for (int i = 0; i < run_length; ++i) largest = std::max(largest, ck_fp32_to_bits(run[i]) & 0x7FFFFFFFU);
  return ck_fp32_from_bits(largest);
}

void quantize_q8_0(const float* values, std::byte* blocks, int64_t elements) {
  for (const float* run = values; run < values + elements; run += run_length) {
    const float largest = largest_magnitude(run);
    const float factor = write_scale(largest / 127, largest, blocks);
    std::array<int8_t, run_length> codes{};
    for (int i = 0; i < run_length; ++i) codes[i] = static_cast<int8_t>(round_half_away(run[i] * factor));
    std::memcpy(blocks + sizeof(uint16_t), codes.data(), codes.size());
    blocks += ck_block_bytes(CK_Q8_0);
  }
}

// The value farthest from zero gets code 0, as that side of the zero point has one more step.
void quantize_q4_0(const float* values, std::byte* blocks, int64_t elements) {
  constexpr int half = run_length / 2;
  for (const float* run = values; run < values + elements; run += run_length) {
    const float largest = largest_magnitude(run);
    const float* extreme =
        std::find_if(run, run + run_length - 1, [&](float x) { return std::abs(x) == largest; });
    const float factor = write_scale(std::copysign(largest, *extreme) / -8, largest, blocks);
    const auto code = [&](int i) { return std::min(static_cast<int>(run[i] * factor + 8.5F), 15); };
    std::array<uint8_t, half> nibbles{};
    for (int i = 0; i < half; ++i) nibbles[i] = static_cast<uint8_t>(code(i) | code(i + half) << 4);
    std::memcpy(blocks + sizeof(uint16_t), nibbles.data(), nibbles.size());
    blocks += ck_block_bytes(CK_Q4_0);
  }
}

}  // namespace ck
