// What the vector kernels know of each quantised dtype. Their layout is panels of `lanes` rows, with the
// rows' blocks interleaved so that each row has one 32-bit lane. It takes exactly the bytes of the blocks
// themselves. panels.hpp, grids.hpp and fp8.hpp say how each kind of block is arranged.
#pragma once

#include <bit>
#include <cstring>
#include <utility>

#include <ckernel/levels.h>

#include "simd/kernels.hpp"
#include "simd/sweep.hpp"

namespace ck::simd {

inline constexpr int run_length = CK_RUN_LENGTH;
/// A word holds four codes.
inline constexpr int words_per_run = run_length / 4;

template <ck_dtype... Dtypes>
inline constexpr ck_dtype_set set_of = (CK_DTYPE_BIT(Dtypes) | ...);

constexpr bool is_in(ck_dtype_set dtypes, ck_dtype dtype) { return (dtypes & CK_DTYPE_BIT(dtype)) != 0; }

/// These store a code for each weight, and have kernels of their own.
inline constexpr ck_dtype_set coded_dtypes =
    CK_QUANTIZED_DTYPES | set_of<CK_Q2_K, CK_Q3_K, CK_IQ4_NL, CK_IQ4_XS, CK_MXFP4>;
/// These store places in a grid. All unpack to codes of one form, so one stands for them in the kernels.
inline constexpr ck_dtype_set grid_dtypes =
    set_of<CK_IQ3_S, CK_IQ3_XXS, CK_IQ2_S, CK_IQ2_XS, CK_IQ2_XXS, CK_IQ1_S, CK_IQ1_M>;
inline constexpr ck_dtype any_grid = CK_IQ2_S;
static_assert((coded_dtypes | grid_dtypes | set_of<CK_FP8>) == quantized);

/// Calls `body.operator()<Dtype>()`. The dtype must be one of the set.
template <ck_dtype_set Dtypes>
void with_dtype(ck_dtype dtype, const auto& body) {
  if (!is_in(Dtypes, dtype)) __builtin_trap();
  const auto offer = [&]<ck_dtype Dtype>() {
    if constexpr (is_in(Dtypes, Dtype)) {
      if (dtype == Dtype) body.template operator()<Dtype>();
    }
  };
  [&]<ck_dtype... All>(std::integer_sequence<ck_dtype, All...>) {
    (offer.template operator()<All>(), ...);
  }(std::make_integer_sequence<ck_dtype, std::bit_width(Dtypes)>());
}

/// A run once it is unpacked: weight = scale * (code - zero point) - minimum.
template <ck_dtype Dtype>
struct RunForm {
  static constexpr bool has_minimum = is_in(set_of<CK_Q4_1, CK_Q5_1, CK_Q2_K, CK_Q4_K, CK_Q5_K>, Dtype);
  static constexpr int bits = is_in(set_of<CK_Q8_0, CK_IQ4_NL, CK_IQ4_XS>, Dtype)         ? 8
                              : is_in(grid_dtypes, Dtype)                                 ? 7
                              : is_in(set_of<CK_Q6_K, CK_Q3_K>, Dtype)                    ? 6
                              : is_in(set_of<CK_Q5_0, CK_Q5_1, CK_Q5_K, CK_MXFP4>, Dtype) ? 5
                              : Dtype == CK_Q2_K                                          ? 2
                                                                                          : 4;
  static constexpr int zero_point = has_minimum ? 0 : 1 << (bits - 1);
  /// The parts of a run that have factors of their own.
  static constexpr int parts = is_in(set_of<CK_Q2_K, CK_Q3_K, CK_Q6_K> | grid_dtypes, Dtype) ? 2 : 1;
};

/// The factors of each half of a run, for each row of a panel.
struct RunScales {
  Vec of_part[2];
  Vec minimum[2];
};

struct UnpackedRun {
  RunScales scales;
  /// Word j has codes 4j to 4j + 3 of each row of a panel.
  Words words[words_per_run];
};

/// Writes all the runs of a panel's block.
using Unpacker = void (*)(const std::byte* block, UnpackedRun* to);

constexpr uint32_t each_byte(uint32_t value) { return value * 0x01010101U; }

inline Words load_words(const std::byte* from, int index) {
  Words words;
  std::memcpy(&words, from + index * sizeof words, sizeof words);
  return words;
}

/// Sets bits in one row's lane of the vectors of words from `first` on, which start as zeros.
struct Lane {
  std::byte* first;

  void add(int word, uint32_t bits) const {
    uint32_t value = 0;
    std::memcpy(&value, first + word * sizeof(Words), sizeof value);
    value |= bits;
    std::memcpy(first + word * sizeof(Words), &value, sizeof value);
  }
};

/// The codes of a dtype's 16 levels, as a table for `look_up`.
template <ck_dtype Dtype>
Words codes_of_levels(const int8_t* levels) {
  constexpr uint32_t zero_point = RunForm<Dtype>::zero_point;
  return (load_table(levels) & each_byte(2 * zero_point - 1)) ^ each_byte(zero_point);
}

/// The bytes of one panel of a quantised matrix.
inline int64_t quantized_panel_bytes(const ck_tensor* matrix) {
  return columns(matrix) / ck_block_elements(matrix->dtype) * ck_block_bytes(matrix->dtype) * lanes;
}

extern const ck_layout quantized_layout;

}  // namespace ck::simd
