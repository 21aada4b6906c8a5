#include "ir/quantize_search.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include <ckernel/blocks.h>

#include "ir/grid_search.hpp"
#include "ir/quantize.hpp"
#include "support/error.hpp"

namespace ck {
namespace grid_search {
namespace {

constexpr int long_block = 256;

// On real weights, each trial was in its turn the one that gained most. All others together gain 1% to 2%.
constexpr Trial q4_k_trials[] = {{-0.2F, -0.2F}, {-0.4F, 0.2F},  {0.2F, -0.4F},  {-0.2F, 0.8F},
                                 {0.2F, 0.2F},   {-0.6F, -0.2F}, {-0.2F, -0.6F}, {0.8F, 0}};
constexpr Trial q5_k_trials[] = {{0, 0},       {0, 0.9F}, {0.3F, -0.3F}, {-0.6F, 0},
                                 {0.9F, 0.9F}, {0.9F, 0}, {-0.3F, 1.2F}, {-0.3F, -0.6F}};
constexpr Trial q5_0_trials[] = {{-0.2F}, {1}, {3}, {-0.8F}, {0.2F}, {2}};
constexpr Trial q6_k_trials[] = {{0}, {2}, {1}, {4.8F}, {3}, {-0.8F}};

constexpr Format four_bits_with_minimum{{0, 15}, q4_k_trials};
constexpr Format five_bits_with_minimum{{0, 31}, q5_k_trials};
constexpr Format five_bits{{-16, 15}, q5_0_trials};
constexpr Format six_bits{{-32, 31}, q6_k_trials};

void check_magnitudes(const float* values, int count, float limit) {
  for (int first = 0; first < count; first += CK_RUN_LENGTH) {
    const float largest = largest_magnitude(values + first);
    if (!(largest <= limit)) fail("a weight of magnitude {} cannot be quantised", largest);
  }
}

constexpr float largest_fp16 = 65504;

/// Stores the fp16 number that is nearest, and returns it.
float store_fp16(float value, uint8_t* at) {
  const uint16_t bits = ck_fp32_to_fp16(std::clamp(value, -largest_fp16, largest_fp16));
  std::memcpy(at, &bits, sizeof bits);
  return ck_fp16_to_fp32(bits);
}

/// Units are often subnormal, where rounding down would cut off much of a run.
float store_unit(float least, uint8_t* at) { return store_fp16(least + 0x1.1p-25F, at); }

float largest_lane(Lanes values) { return std::max({values[0], values[1], values[2], values[3]}); }

/// The runs of a block of 256, searched within what its two factors allow.
template <int length>
struct LongBlock {
  std::array<int8_t, long_block / length> steps{};
  std::array<int8_t, long_block / length> minimums{};
  std::array<uint8_t, long_block> codes{};

  /// Stores the unit of the steps at `factors`, and after it that of the minimums, if there are any. They
  /// leave room for the `widest` trial.
  LongBlock(const float* values, const float* importance, const Format& format, Range multiples, Trial widest,
            uint8_t* factors) {
    constexpr int group = lanes * length;
    std::array<Runs<length>, long_block / group> groups;
    Grid largest;
    for (int i = 0; i < std::ssize(groups); ++i) {
      groups[i] =
          Runs<length>(values + i * group, importance == nullptr ? nullptr : importance + i * group, lanes);
      const Grid grid = groups[i].grid_for(format, widest);
      largest = {greater(largest.step, magnitude(grid.step)), greater(largest.minimum, grid.minimum)};
    }
    Units units{.step = store_unit(largest_lane(largest.step) / multiples.highest, factors),
                .multiples = multiples};
    if (format.has_minimum())
      units.minimum = store_unit(largest_lane(largest.minimum) / multiples.highest, factors + 2);
    for (int i = 0; i < std::ssize(groups); ++i) {
      const Grid grid = groups[i].best_grid(format, units);
      groups[i].write_codes(format, grid, lanes, &codes[i * group]);
      const Lanes step = multiples.nearest(grid.step / units.step);
      const Lanes minimum = multiples.nearest(quotient(grid.minimum, all(units.minimum)));
      for (int lane = 0; lane < lanes; ++lane) {
        steps[i * lanes + lane] = static_cast<int8_t>(step[lane]);
        minimums[i * lanes + lane] = static_cast<int8_t>(minimum[lane]);
      }
    }
  }
};

// The three writers undo what <ckernel/blocks.h> reads.

void write_q4_k_or_q5_k(ck_dtype dtype, const float* values, const float* importance, uint8_t* out) {
  const bool has_fifth_bits = dtype == CK_Q5_K;
  check_magnitudes(values, long_block, largest_fp16 * 63);
  const LongBlock<32> block(values, importance,
                            has_fifth_bits ? five_bits_with_minimum : four_bits_with_minimum, {0, 63},
                            {0.3F, 0.3F}, out);
  const auto& [steps, minimums, codes] = block;
  for (int i = 0; i < 4; ++i) {
    out[4 + i] = static_cast<uint8_t>(steps[i] | steps[i + 4] >> 4 << 6);
    out[8 + i] = static_cast<uint8_t>(minimums[i] | minimums[i + 4] >> 4 << 6);
    out[12 + i] = static_cast<uint8_t>((steps[i + 4] & 15) | (minimums[i + 4] & 15) << 4);
  }
  std::array<uint8_t, 32> fifth_bits{};
  std::array<uint8_t, 128> nibbles{};
  for (int run = 0; run < 8; ++run) {
    for (int i = 0; i < 32; ++i) {
      fifth_bits[i] |= codes[run * 32 + i] >> 4 << run;
      nibbles[run / 2 * 32 + i] |= (codes[run * 32 + i] & 15) << run % 2 * 4;
    }
  }
  if (has_fifth_bits) std::ranges::copy(fifth_bits, out + 16);
  std::ranges::copy(nibbles, out + ck_block_bytes(dtype) - 128);
}

void write_q6_k(const float* values, const float* importance, uint8_t* out) {
  check_magnitudes(values, long_block, largest_fp16 * 127 * 31);
  const LongBlock<16> block(values, importance, six_bits, {-128, 127}, {4}, out + 208);
  std::array<uint8_t, 128> nibbles{};
  std::array<uint8_t, 64> top_bits{};
  for (int run = 0; run < 8; ++run) {
    for (int i = 0; i < 32; ++i) {
      nibbles[run / 4 * 64 + run % 2 * 32 + i] |= (block.codes[run * 32 + i] & 15) << run % 4 / 2 * 4;
      top_bits[run / 4 * 32 + i] |= block.codes[run * 32 + i] >> 4 << run % 4 * 2;
    }
  }
  std::ranges::copy(nibbles, out);
  std::ranges::copy(top_bits, out + 128);
  std::memcpy(out + 192, block.steps.data(), block.steps.size());
}

/// Up to one block for each lane.
void write_q5_0_or_q5_1(ck_dtype dtype, const float* values, const float* importance, int count,
                        uint8_t* out) {
  const Format& format = dtype == CK_Q5_1 ? five_bits_with_minimum : five_bits;
  check_magnitudes(values, count * 32, format.has_minimum() ? largest_fp16 : largest_fp16 * 15);
  const int bytes = ck_block_bytes(dtype);
  const Runs<32> runs(values, importance, count);
  Grid grid = runs.best_grid(format, {});
  for (int lane = 0; lane < count; ++lane) {
    grid.step[lane] = store_fp16(grid.step[lane], out + lane * bytes);
    if (format.has_minimum()) grid.minimum[lane] = -store_fp16(-grid.minimum[lane], out + lane * bytes + 2);
  }
  std::array<uint8_t, lanes * 32> all_codes{};
  runs.write_codes(format, grid, count, all_codes.data());
  for (int lane = 0; lane < count; ++lane) {
    const uint8_t* codes = &all_codes[lane * 32];
    uint8_t* nibbles = out + (lane + 1) * bytes - 16;
    uint32_t fifth_bits = 0;
    for (int i = 0; i < 32; ++i) fifth_bits |= uint32_t{codes[i]} >> 4 << i;
    std::memcpy(nibbles - sizeof fifth_bits, &fifth_bits, sizeof fifth_bits);
    for (int i = 0; i < 16; ++i) nibbles[i] = static_cast<uint8_t>((codes[i] & 15) | codes[i + 16] << 4);
  }
}

}  // namespace
}  // namespace grid_search

void quantize_by_search(DType dtype, const float* values, const float* importance, std::byte* blocks,
                        int64_t elements) {
  using namespace grid_search;
  const auto type = static_cast<ck_dtype>(dtype);
  const int block = ck_block_elements(type);
  const int64_t at_once = block == long_block ? long_block : lanes * block;
  for (int64_t first = 0; first < elements; first += at_once) {
    const float* weights = importance == nullptr ? nullptr : importance + first;
    auto* out = reinterpret_cast<uint8_t*>(blocks) + first / block * ck_block_bytes(type);
    if (type == CK_Q6_K) {
      write_q6_k(values + first, weights, out);
    } else if (block == long_block) {
      write_q4_k_or_q5_k(type, values + first, weights, out);
    } else {
      const auto count = static_cast<int>(std::min(at_once, elements - first) / block);
      write_q5_0_or_q5_1(type, values + first, weights, count, out);
    }
  }
}

}  // namespace ck
