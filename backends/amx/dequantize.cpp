#include "dequantize.hpp"

#include "product.hpp"
#include "simd/products/quantized/panels.hpp"

namespace ck::amx {
namespace {

using namespace simd;

static_assert(run_length == step_depth);

// Each weight is first exactly what ck_dequantize_run gives.
template <ck_dtype Dtype>
[[gnu::flatten]] void dequantize_run(const std::byte* block, int run, uint16_t* to) {
  using F = Format<Dtype>;
  const RunScales scales = unpack_scales<Dtype>(block, run);
  const Vec zero_point = splat(static_cast<float>(ck_zero_point(Dtype)));
  unrolled<words_per_run>([&](int j) {
    const Vec scale = scales.of_part[j * F::parts / words_per_run];
    const Vec offset = splat(0) - (F::has_minimum ? scales.minimum : scale * zero_point);
    const Words word = unpack_word<Dtype>(block, run, j);
    const auto weights = [&](int byte) { return fma(to_floats(word >> (8 * byte) & 255), scale, offset); };
    store_pairs(to + place_in_panels(0, 4 * j, step_depth), weights(0), weights(1));
    store_pairs(to + place_in_panels(0, 4 * j + 2, step_depth), weights(2), weights(3));
  });
}

}  // namespace

void dequantize(const ck_tensor* matrix, Columns wanted, const Tile& tile, uint16_t* panels) {
  const int64_t panel_bytes = quantized_panel_bytes(matrix);
  with_quantized(matrix->dtype, [&]<ck_dtype Dtype>() {
    using F = Format<Dtype>;
    for (int64_t column = 0; column < wanted.count; column += lanes) {
      const std::byte* const panel =
          row<const std::byte>(matrix) + (wanted.first + column) / lanes * panel_bytes;
      for (int64_t k = 0; k < tile.depth; k += run_length) {
        const int64_t run = (tile.k + k) / run_length;
        const std::byte* const block = panel + run / F::runs * F::block_bytes;
        constexpr int64_t share = F::block_bytes / F::runs;
        unrolled<ceil_div(share, 64)>([&](int line) {
          __builtin_prefetch(block + panel_bytes + run % F::runs * share + 64 * line, 0, 2);
        });
        dequantize_run<Dtype>(block, static_cast<int>(run % F::runs),
                              panels + place_in_panels(column, k, tile.depth));
      }
    }
  });
}

}  // namespace ck::amx
