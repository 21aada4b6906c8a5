#include "dequantize.hpp"

#include <utility>

#include "product.hpp"
#include "simd/products/quantized/fp8.hpp"
#include "simd/products/quantized/grids.hpp"
#include "simd/products/quantized/panels.hpp"

namespace ck::amx {
namespace {

using namespace simd;

static_assert(run_length == step_depth);

// Each weight is first exactly what ck_decode_run gives.
template <ck_dtype Dtype>
void store_run(const RunScales& scales, const auto& word_at, uint16_t* to) {
  using F = RunForm<Dtype>;
  unrolled<words_per_run>([&](int j) {
    const int part = j * F::parts / words_per_run;
    const Vec scale = scales.of_part[part];
    const Vec offset = splat(0) - (F::has_minimum ? scales.minimum[part] : scale * splat(F::zero_point));
    const Words word = word_at(j);
    const auto weights = [&](int byte) { return fma(to_floats(word >> (8 * byte) & 255), scale, offset); };
    store_pairs(to + place_in_panels(0, 4 * j, step_depth), weights(0), weights(1));
    store_pairs(to + place_in_panels(0, 4 * j + 2, step_depth), weights(2), weights(3));
  });
}

void store_fp8_run(const std::byte* block, int /*run*/, uint16_t* to) {
  for (int j = 0; j < words_per_run; ++j) {
    Vec weights[4];
    decode_fp8(block, j, weights);
    store_pairs(to + place_in_panels(0, 4 * j, step_depth), weights[0], weights[1]);
    store_pairs(to + place_in_panels(0, 4 * j + 2, step_depth), weights[2], weights[3]);
  }
}

/// The weights to dequantise, and where to.
struct Slab {
  const ck_tensor* matrix;
  Columns wanted;
  Tile tile;
  uint16_t* panels;
};

/// Calls `convert(block, run in the block, to)`, and fetches the same run of the next panel meanwhile.
template <int BlockRuns>
[[gnu::flatten]] void convert_runs(const Slab slab, int64_t block_bytes, const auto& convert) {
  const int64_t panel_bytes = quantized_panel_bytes(slab.matrix);
  const int64_t share = block_bytes / BlockRuns;
  for (int64_t column = 0; column < slab.wanted.count; column += lanes) {
    const std::byte* const panel =
        row<const std::byte>(slab.matrix) + (slab.wanted.first + column) / lanes * panel_bytes;
    for (int64_t k = 0; k < slab.tile.depth; k += run_length) {
      const int64_t run = (slab.tile.k + k) / run_length;
      const std::byte* const block = panel + run / BlockRuns * block_bytes;
      for (int64_t at = 0; at < share; at += 64)
        __builtin_prefetch(panel + panel_bytes + run * share + at, 0, 2);
      convert(block, static_cast<int>(run % BlockRuns),
              slab.panels + place_in_panels(column, k, slab.tile.depth));
    }
  }
}

void dequantize_grid(const Slab& slab) {
  const Unpacker unpack = grid_unpacker(slab.matrix->dtype);
  UnpackedRun unpacked[runs_per_grid_block] = {};
  const std::byte* held = nullptr;
  convert_runs<runs_per_grid_block>(
      slab, ck_block_bytes(slab.matrix->dtype) * lanes, [&](const std::byte* block, int run, uint16_t* to) {
        if (std::exchange(held, block) != block) unpack(block, unpacked);
        store_run<any_grid>(unpacked[run].scales, [&](int j) { return unpacked[run].words[j]; }, to);
      });
}

}  // namespace

void dequantize(const ck_tensor* matrix, Columns wanted, const Tile& tile, uint16_t* panels) {
  const Slab slab{matrix, wanted, tile, panels};
  if (matrix->dtype == CK_FP8) return convert_runs<1>(slab, fp8_block_bytes, store_fp8_run);
  if (is_in(grid_dtypes, matrix->dtype)) return dequantize_grid(slab);
  with_dtype<coded_dtypes>(matrix->dtype, [&]<ck_dtype Dtype>() {
    using F = Format<Dtype>;
    convert_runs<F::runs>(slab, F::block_bytes, [](const std::byte* block, int run, uint16_t* to) {
      store_run<Dtype>(
          unpack_scales<Dtype>(block, run), [&](int j) { return unpack_word<Dtype>(block, run, j); }, to);
    });
  });
}

}  // namespace ck::amx
