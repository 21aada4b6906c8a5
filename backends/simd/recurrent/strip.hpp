// A strip is two vectors of columns of a head's state, in one piece of memory. Columns never mix, so a strip
// stays in L1 while it goes through many tokens.
#pragma once

#include "simd/sweep.hpp"

namespace ck::simd {

inline constexpr int strip_vectors = 2;
inline constexpr int64_t strip_width = strip_vectors * lanes;
/// Rows are taken in pairs, each with sums of its own, so that no sum waits for itself.
inline constexpr int strip_ways = 2;

/// What one pass over a strip does, in this order.
struct StripWork {
  /// S = decay * S + key change^T, and out = S^T query.
  bool advances = false;
  /// recalled = S^T next_key.
  bool recalls = false;
  /// Starts to fetch the strip that lies next.
  bool fetches = false;
};

struct StripPass {
  float decay;
  const float* key;
  const float* query;
  const float* next_key;
  Vec change[strip_vectors];
  Vec out[strip_vectors];
  Vec recalled[strip_vectors];
};

/// A sum has the same bits whatever else its pass does, so it does not matter where a step ends.
template <StripWork Work>
[[gnu::always_inline]] inline void pass_over_strip(float* strip, int64_t depth, StripPass& pass) {
  Vec outs[strip_ways][strip_vectors];
  Vec recalls[strip_ways][strip_vectors];
  unrolled<strip_ways * strip_vectors>([&](int i) {
    outs[i / strip_vectors][i % strip_vectors] = recalls[i / strip_vectors][i % strip_vectors] = splat(0);
  });
  const Vec decay = splat(pass.decay);
  for (int64_t d = 0; d < depth; d += strip_ways) {
    unrolled<strip_ways>([&](int way) __attribute__((always_inline)) {
      float* line = strip + (d + way) * strip_width;
      if constexpr (Work.fetches) prefetch(line + depth * strip_width, strip_width);
      Vec state[strip_vectors];
      unrolled<strip_vectors>([&](int v) { state[v] = load(line + v * lanes); });
      if constexpr (Work.advances) {
        const Vec key = splat(pass.key[d + way]);
        unrolled<strip_vectors>([&](int v) { state[v] = fma(key, pass.change[v], decay * state[v]); });
        unrolled<strip_vectors>([&](int v) { store(line + v * lanes, state[v]); });
        const Vec query = splat(pass.query[d + way]);
        unrolled<strip_vectors>([&](int v) { outs[way][v] = fma(query, state[v], outs[way][v]); });
      }
      if constexpr (Work.recalls) {
        const Vec key = splat(pass.next_key[d + way]);
        unrolled<strip_vectors>([&](int v) { recalls[way][v] = fma(key, state[v], recalls[way][v]); });
      }
    });
  }
  unrolled<strip_vectors>([&](int v) {
    if constexpr (Work.advances) pass.out[v] = outs[0][v] + outs[1][v];
    if constexpr (Work.recalls) pass.recalled[v] = recalls[0][v] + recalls[1][v];
  });
}

}  // namespace ck::simd
