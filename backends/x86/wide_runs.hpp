// The second form of the input, for products with 8-bit weights without VNNI.
#pragma once

#include "simd/products/quantized/linear.hpp"

namespace ck::x86 {

using namespace simd;

/// The same run with no pair of codes of one sign: see opposed.hpp.
struct OpposedRun {
  int8_t codes[run_length];
  /// For each word: where the form of the weights that it meets begins, in bytes.
  uint16_t form_offsets[words_per_run];
  uint32_t start;
  float scale;
};
inline constexpr int opposed_panels = 4;
inline constexpr int opposed_form_bytes = opposed_panels * sizeof(Words);

/// The same run for 8-bit weights. It is opposed in a strip of enough rows, and else in 16 bits.
union WideRun {
  /// Those at even places come first, and then the odd ones.
  int16_t codes[2][run_length / 2];
  OpposedRun opposed;
};

inline constexpr ck_dtype_set wide_dtypes = set_of<CK_Q8_0, CK_IQ4_NL, CK_IQ4_XS>;
/// Whether a product with such weights may read wide runs.
constexpr bool reads_wide_runs(ck_dtype dtype) { return is_in(wide_dtypes, dtype); }

/// A product with such weights takes this many rows at once.
inline constexpr int64_t opposed_rows = 2 * strip_rows;
/// A strip of fewer rows would not repay the forms of the weights.
inline constexpr int64_t least_opposed_rows = 10;

void widen(const InputRun& run, int64_t row, int64_t rows, std::byte* to);

inline constexpr InputForms wide_forms{.starts = Starts::shorts,
                                       .dtypes = wide_dtypes,
                                       .run_bytes = sizeof(WideRun),
                                       .product_rows = opposed_rows,
                                       .fill = widen};

inline const WideRun* wide_runs(const QuantizedProduct& product) {
  return reinterpret_cast<const WideRun*>(product.second_a);
}

}  // namespace ck::x86
