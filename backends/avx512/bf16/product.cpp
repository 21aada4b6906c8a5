// The register tile of vdpbf16ps. A lane is one output, and takes two steps of depth at once:
//
//                    lane 0          lane 1
//   a panel's line   w0[k] w0[k+1]   w1[k] w1[k+1]   ...
//   a row's pair     x[k]  x[k+1]    x[k]  x[k+1]    ...     sum[lane] += the two products
#include "bf16/product.hpp"

namespace ck::avx512 {
namespace {

using simd::lanes;

template <int Rows, int Panels>
[[gnu::flatten, gnu::noinline]] void multiply_tile(const PairProduct p, int64_t first_panel) {
  constexpr int vectors = 2 * Panels;
  float* const c = p.c + first_panel * panel_width;
  simd::Vec sums[Rows * vectors];
#pragma GCC unroll 24
  for (int i = 0; i < Rows * vectors; ++i)
    sums[i] = p.accumulate ? simd::load(c + i / vectors * p.c_stride + i % vectors * lanes) : simd::splat(0);
  const uint16_t* line = p.b + first_panel * p.b_stride;
  const uint16_t* const end = line + p.depth * panel_width;
  for (const uint16_t* a = p.a; line != end; a += p.a_step) {
    for (int k = 0; k < step_depth; k += 2, line += line_size) {
      simd::Pairs b[vectors];
#pragma GCC unroll 6
      for (int r = 0; r < Rows; ++r) {
        const simd::Pairs x = simd::splat_pair(a + r * step_depth + k);
#pragma GCC unroll 16
        for (int v = 0; v < vectors; ++v) {
          // Each vector is loaded where it is first used, so that one row needs no registers for them.
          if (r == 0) {
            const uint16_t* const from = line + v / 2 * p.b_stride + v % 2 * line_size / 2;
            b[v] = simd::load_pairs(from);
            // Whole tiles mostly find their weights in L2.
            if constexpr (Rows < pair_tile_rows) __builtin_prefetch(from + 8 * line_size, 0, 2);
          }
          sums[r * vectors + v] = simd::dot_pairs(sums[r * vectors + v], x, b[v]);
        }
      }
    }
  }
#pragma GCC unroll 24
  for (int i = 0; i < Rows * vectors; ++i)
    simd::store(c + i / vectors * p.c_stride + i % vectors * lanes, sums[i]);
}

// Each panel is a stream for memory to fetch, so fewer rows take more of them.
template <int Rows, int Panels = std::max(pair_tile_panels, simd::vector_registers / 4 / Rows)>
void multiply_panels(const PairProduct& product, int64_t panel = 0) {
  for (; panel + Panels <= product.panels; panel += Panels) multiply_tile<Rows, Panels>(product, panel);
  if constexpr (Panels > 1) multiply_panels<Rows, Panels / 2>(product, panel);
}

template <int Rows = pair_tile_rows>
void multiply_rows(const PairProduct& product) {
  if (product.rows == Rows) return multiply_panels<Rows>(product);
  if constexpr (Rows > 1) multiply_rows<Rows - 1>(product);
}

}  // namespace

void multiply_pairs(const PairProduct& product) { multiply_rows(product); }

}  // namespace ck::avx512
