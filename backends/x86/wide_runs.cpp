#include "x86/wide_runs.hpp"

namespace ck::x86 {
namespace {

using Pairs [[gnu::vector_size(run_length)]] = int16_t;

void oppose(const InputRun& run, Pairs even, Pairs odd, OpposedRun& opposed) {
  using Quads [[gnu::vector_size(run_length)]] = int32_t;
  using Offsets [[gnu::vector_size(run_length / 2)]] = uint16_t;
  const Pairs same_sign = ~((even ^ odd) >> 15);
  const Pairs negated = odd & same_sign;
  const Pairs codes = (even & 0xFF) | (odd - negated - negated) << 8;
  std::memcpy(opposed.codes, &codes, sizeof codes);
  const auto flags = std::bit_cast<Quads>(same_sign);
  const Offsets offsets =
      __builtin_convertvector(((flags & 1) | (flags >> 16 & 2)) * opposed_form_bytes, Offsets);
  std::memcpy(opposed.form_offsets, &offsets, sizeof offsets);

  const auto two = std::bit_cast<Quads>(negated);
  Quads sum = (two << 16 >> 16) + (two >> 16);
  sum += __builtin_shufflevector(sum, sum, 4, 5, 6, 7, 0, 1, 2, 3);
  sum += __builtin_shufflevector(sum, sum, 2, 3, 0, 1, 6, 7, 4, 5);
  opposed.start = run.terms.start8 + 255 * (sum[0] + sum[1]);
  opposed.scale = run.terms.scale;
}

}  // namespace

void widen(const InputRun& run, int64_t row, int64_t rows, std::byte* to) {
  WideRun& wide = reinterpret_cast<WideRun*>(to)[row];
  Pairs pairs;
  std::memcpy(&pairs, run.codes, sizeof pairs);
  const Pairs even = pairs << 8 >> 8;
  const Pairs odd = pairs >> 8;
  if (rows >= least_opposed_rows) return oppose(run, even, odd, wide.opposed);
  std::memcpy(wide.codes[0], &even, sizeof even);
  std::memcpy(wide.codes[1], &odd, sizeof odd);
}

}  // namespace ck::x86
