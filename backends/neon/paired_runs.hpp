// The second form of the input, for smmla: the same run of two rows, a and b, in turns.
#pragma once

#include "simd/products/quantized/linear.hpp"

namespace ck::neon {

using namespace simd;

/// The depth of one smmla.
inline constexpr int pair_depth = 8;
inline constexpr int pair_steps = run_length / pair_depth;

/// Each array of floats is {a, a, b, b}, as the rows lie in a result of smmla.
struct PairedRun {
  int8_t codes[pair_steps][2][pair_depth];
  float scale[lanes];
  float minus_sum[lanes];
  /// The negated sum of the codes of each half.
  float minus_codes[2][lanes];
};

/// A last row that has no partner is paired with itself.
void pair_up(const InputRun& run, int64_t row, int64_t rows, std::byte* to);

/// A run's pairs lie side by side. They get the room of one for each row, which an odd strip needs.
inline constexpr InputForms paired_forms{
    .dtypes = coded_dtypes, .run_bytes = sizeof(PairedRun), .fill = pair_up};

}  // namespace ck::neon
