// Quantised products for Armv8.0, which has no dot product. smlal and smlal2 add each product of bytes to a
// 16-bit sum of its own, so a word's four lie side by side, and are added up only at the end:
//
//   low    output 0: 4 sums, output 1: 4 sums
//   high   output 2: 4 sums, output 3: 4 sums
#include <limits>

#include "products.hpp"
#include "signed_dot.hpp"

namespace ck::neon {
namespace {

template <ck_dtype Dtype, bool OneRow>
struct LongProducts : SignedDot<Dtype, OneRow> {
  using Base = SignedDot<Dtype, OneRow>;
  static constexpr int tile_rows = 1;
  static constexpr int largest_weight = Base::takes_levels ? 128 : (1 << RunForm<Dtype>::bits) - 1;
  /// How many products fit in 16 bits.
  static constexpr int room = std::numeric_limits<int16_t>::max() / (127 * largest_weight);

  struct Chain {
    int16x8_t low{}, high{};
    /// What has been moved out of those to make room.
    int32x4_t wide_low{}, wide_high{};
    /// A constant, once the tile is unrolled.
    int steps = 0;
  };

  [[gnu::always_inline]] static Words inputs(const QuantizedProduct& product, int64_t input, int step) {
    return splat_codes(product.a[input].codes, Base::word_at(step));
  }
  [[gnu::always_inline]] static Chain begin(const auto& /*dot*/, Words weights, Words inputs) {
    return multiply_add(Chain{}, weights, inputs);
  }
  [[gnu::always_inline]] static Chain multiply_add(Chain sum, Words weights, Words inputs) {
    // With intrinsics, GCC would give each vector of weights two registers.
    if (sum.steps % room == 0) {
      if (sum.steps > 0) widen(sum);
      asm("smull %0.8h, %1.8b, %2.8b" : "=w"(sum.low) : "w"(weights), "w"(inputs));
      asm("smull2 %0.8h, %1.16b, %2.16b" : "=w"(sum.high) : "w"(weights), "w"(inputs));
    } else {
      asm("smlal %0.8h, %1.8b, %2.8b" : "+w"(sum.low) : "w"(weights), "w"(inputs));
      asm("smlal2 %0.8h, %1.16b, %2.16b" : "+w"(sum.high) : "w"(weights), "w"(inputs));
    }
    ++sum.steps;
    return sum;
  }
  [[gnu::always_inline]] static Words end(const auto& dot, Chain sum) {
    if (2 * sum.steps <= room) return Words(vpadalq_s16(int32x4_t(dot()), vpaddq_s16(sum.low, sum.high)));
    widen(sum);
    return dot() + Words(vpaddq_s32(sum.wide_low, sum.wide_high));
  }

 private:
  [[gnu::always_inline]] static void widen(Chain& sum) {
    const bool is_first = sum.steps <= room;
    sum.wide_low = is_first ? vpaddlq_s16(sum.low) : vpadalq_s16(sum.wide_low, sum.low);
    sum.wide_high = is_first ? vpaddlq_s16(sum.high) : vpadalq_s16(sum.wide_high, sum.high);
  }
};

}  // namespace

void multiply_on_baseline(const QuantizedProduct& product) { multiply_signed<LongProducts>(product); }

}  // namespace ck::neon
