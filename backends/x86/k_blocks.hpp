// A K-quant's block, for products that keep its sub-scales as integers.
//
// Without VNNI a chain of 16-bit sums is widened by a multiplication, and that can apply the sub-scale for
// nothing. What is left is the block's d. So sums are kept in units of the present block's d, and are
// rescaled once as the next block begins.
#pragma once

#include "simd/products/quantized/panels.hpp"

namespace ck::x86 {

using namespace simd;

inline constexpr ck_dtype_set k_dtypes = set_of<CK_Q4_K, CK_Q5_K, CK_Q6_K>;

/// A run's factors for one panel.
struct KFactors {
  /// Of each half for q6_k. Both halves of a lane have it.
  Words sub_scales[2];
  /// In units of d.
  Vec minimum;
};

/// Follows one panel from block to block.
template <ck_dtype Dtype>
class KBlocks {
 public:
  /// Returns what turns the sums so far into this block's units.
  Vec enter(const std::byte* block) {
    const Vec d = unpack_d<Dtype>(block);
    // Zero can be no unit, so such a block gets 1, and loses its sub-scales.
    const auto bits = std::bit_cast<Words>(d);
    const auto kept = Words(bits << 1 != 0);
    const Vec before = std::exchange(unit_, std::bit_cast<Vec>(kept ? bits : std::bit_cast<Words>(splat(1))));
    sub_scale_bits_ = kept & (Block::has_minimum ? 0x003F003F : 0xFFFF);
    if (Block::has_minimum)
      dmin_ = load_fp16(reinterpret_cast<const uint16_t*>(block + Block::dmin_offset)) / unit_;
    return before / unit_;
  }

  Vec unit() const { return unit_; }

  KFactors factors(const std::byte* block, int run) const {
    const std::byte* const sub = block + Block::sub_scales_offset;
    KFactors factors{};
    if constexpr (Block::has_minimum) {
      const auto [first, second] = unpack_paired(sub, run);
      factors.sub_scales[0] = first & sub_scale_bits_;
      factors.minimum = dmin_ * to_floats(second);
      // The tile takes 16 off each 5-bit code.
      if (Dtype == CK_Q5_K)
        factors.minimum = fma(to_floats(factors.sub_scales[0] & 63), splat(-16), factors.minimum);
    } else {
      factors.sub_scales[0] = in_both_halves(load_bytes(sub + 2 * run * lanes) & sub_scale_bits_);
      factors.sub_scales[1] = in_both_halves(load_bytes(sub + (2 * run + 1) * lanes) & sub_scale_bits_);
    }
    return factors;
  }

 private:
  using Block = Format<Dtype>;

  static Words in_both_halves(Words low) { return low | low << 16; }

  Vec unit_ = splat(1);
  Vec dmin_;
  Words sub_scale_bits_;
};

}  // namespace ck::x86
