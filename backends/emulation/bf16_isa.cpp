#include "bf16_isa.hpp"

namespace ck::simd {

using namespace bf16_model;

Pairs load_pairs(const uint16_t* from) {
  Pairs pairs;
  std::memcpy(pairs.data(), from, sizeof pairs);
  return pairs;
}

Pairs splat_pair(const uint16_t* from) {
  Pairs pairs;
  for (int i = 0; i < 2 * lanes; ++i) pairs[i] = from[i % 2];
  return pairs;
}

Vec dot_pairs(const Vec& sums, const Pairs& a, const Pairs& b) {
  return each([&](int i) {
    const float with_odd = add_product(flushed(sums[i]), widened(a[2 * i + 1]), widened(b[2 * i + 1]));
    return add_product(with_odd, widened(a[2 * i]), widened(b[2 * i]));
  });
}

void store_narrowed(uint16_t* to, const Vec& low, const Vec& high) {
  for (int i = 0; i < lanes; ++i) {
    to[i] = ck_fp32_to_bf16(flushed(low[i]));
    to[lanes + i] = ck_fp32_to_bf16(flushed(high[i]));
  }
}

}  // namespace ck::simd
