#include "simd/products/microkernel.hpp"

namespace ck::simd {
namespace {

/// Starts to fetch one line of a panel into L2.
template <ck_dtype Dtype>
void prefetch_line(const std::byte* line) {
  for (int64_t at = 0; at < panel_width * element_bytes(Dtype); at += 64) __builtin_prefetch(line + at, 0, 2);
}

/// The strides of whole panels, as constants.
template <ck_dtype Dtype>
struct PanelStrides {
  static constexpr int64_t b_line = panel_width * element_bytes(Dtype);
  static constexpr int64_t runs = 1;
  static constexpr int64_t a_run = 0;
};

// Plain loops, as GCC stops inlining lambdas once this file has many tiles, and the sums then leave their
// registers.
template <ck_dtype Dtype, bool Transposed, int Rows, int Panels>
[[gnu::flatten]] void multiply_tile(const Product& p, const auto& strides, int64_t first_panel) {
  constexpr int vectors = 2 * Panels;
  const int64_t line_bytes = strides.b_line;
  float* const c = p.c + first_panel * panel_width;
  const int64_t a_stride = Transposed ? 1 : p.a_stride;
  const int64_t a_step = Transposed ? p.a_stride : 1;
  const int64_t b_stride = p.b_stride;
  const int64_t c_stride = p.c_stride;
  const int64_t fetch_ahead = p.fetch_ahead;

  Vec sums[Rows * vectors];
#pragma GCC unroll 24
  for (int i = 0; i < Rows * vectors; ++i)
    sums[i] = p.accumulate ? load(c + i / vectors * c_stride + i % vectors * lanes) : splat(0);
  const std::byte* line = p.b + first_panel * b_stride;
  for (int64_t run = 0; run < strides.runs; ++run) {
    const float* const start = p.a + run * strides.a_run;
    const float* const end = start + p.depth * a_step;
#pragma GCC unroll 4
    for (const float* a = start; a != end; a += a_step, line += line_bytes) {
      Vec b[vectors];
#pragma GCC unroll 6
      for (int r = 0; r < Rows; ++r) {
        const Vec x = splat(a[r * a_stride]);
#pragma GCC unroll 24
        for (int v = 0; v < vectors; ++v) {
          // Each line is loaded where it is first used, so that one row needs no registers for them.
          if (r == 0 && v % 2 == 0) {
            load_line<Dtype>(line + v / 2 * b_stride, b[v], b[v + 1]);
            if constexpr (Rows < tile_rows) prefetch_line<Dtype>(line + v / 2 * b_stride + fetch_ahead);
          }
          sums[r * vectors + v] = fma(x, b[v], sums[r * vectors + v]);
        }
      }
    }
  }
#pragma GCC unroll 24
  for (int i = 0; i < Rows * vectors; ++i) store(c + i / vectors * c_stride + i % vectors * lanes, sums[i]);
}

// Takes the fewest tiles that will do, and of nearly equal width.
template <ck_dtype Dtype, bool Transposed, int Rows, int Panels = panels_at_once(Rows)>
void multiply_panels(const Product& product, const auto& strides, int64_t panel = 0) {
  for (; panel < product.panels; panel += Panels) {
    const int64_t left = product.panels - panel;
    if constexpr (Panels > 1) {
      if (left <= (Panels - 1) * ceil_div(left, panels_at_once(Rows)))
        return multiply_panels<Dtype, Transposed, Rows, Panels - 1>(product, strides, panel);
    }
    multiply_tile<Dtype, Transposed, Rows, Panels>(product, strides, panel);
  }
}

template <ck_dtype Dtype, bool Transposed, int Rows = tile_rows, class AnyStrides = PanelStrides<Dtype>>
void multiply_rows(const Product& product, const AnyStrides& strides = {}) {
  if (product.rows == Rows) return multiply_panels<Dtype, Transposed, Rows>(product, strides);
  if constexpr (Rows > 1) multiply_rows<Dtype, Transposed, Rows - 1>(product, strides);
}

}  // namespace

void multiply(const Product& product) {
  if (product.a_transposed) return multiply_rows<CK_FP32, true>(product);
  switch (product.b_dtype) {
    case CK_BF16:
      return multiply_rows<CK_BF16, false>(product);
    case CK_FP16:
      return multiply_rows<CK_FP16, false>(product);
    default:
      return multiply_rows<CK_FP32, false>(product);
  }
}

void multiply(const Product& product, const Strides& strides) {
  multiply_rows<CK_FP32, false>(product, strides);
}

}  // namespace ck::simd
