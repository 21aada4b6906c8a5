// Quantised products on int8 tiles. Each run has its own scales, so its dot products leave the tiles
// as integers and are scaled on vectors, in the same order and so to the same bits as with VNNI.
#include "kernels.hpp"

namespace ck::amx {
namespace {

using namespace simd;

// Several runs go through each phase together, so that the tile unit and the vector unit seldom wait
// for each other's stores.
constexpr int batch_runs = 4;
constexpr int max_parts = 2;

struct Batch {
  // A row of the left tile is a whole InputRun. Zero rows here cancel all of it but one part's codes.
  alignas(64) Words codes[batch_runs][max_parts][tile_rows] = {};
  alignas(64) Words dots[batch_runs][max_parts][strip_rows];
  RunScales scales[batch_runs];
};
static_assert(sizeof(InputRun) == tile_row_bytes && strip_rows == 2 * tile_rows);

void multiply_part(const InputRun* inputs, const Words* codes, Words* dots) {
  Tiles tiles;
  tiles.zero<0>();
  tiles.zero<1>();
  tiles.load<2>(inputs, tile_row_bytes);
  tiles.load<3>(inputs + tile_rows, tile_row_bytes);
  tiles.load<4>(codes, tile_row_bytes);
  tiles.multiply_int8<0, 2, 4>();
  tiles.multiply_int8<1, 3, 4>();
  tiles.store<0>(dots, tile_row_bytes);
  tiles.store<1>(dots + tile_rows, tile_row_bytes);
}

template <ck_dtype Dtype>
void add_batch(const QuantizedProduct& p, int64_t panel, int64_t first_run, Batch& batch) {
  using F = Format<Dtype>;
  const int64_t runs = std::min<int64_t>(batch_runs, p.runs - first_run);
  const InputRun* const inputs = p.a + first_run * strip_rows;
  for (int64_t i = 0; i < runs; ++i) {
    const std::byte* const block = p.b + panel * p.b_stride + (first_run + i) / F::runs * F::block_bytes;
    const auto run = static_cast<int>((first_run + i) % F::runs);
    const RunCodes codes = unpack_codes<Dtype>(block, run);
    unrolled<words_per_run>([&](int j) { batch.codes[i][j * F::parts / words_per_run][j] = codes.words[j]; });
    batch.scales[i] = unpack_scales<Dtype>(block, run);
  }
  for (int64_t i = 0; i < runs; ++i) {
    for (int part = 0; part < F::parts; ++part) {
      multiply_part(inputs + i * strip_rows, batch.codes[i][part], batch.dots[i][part]);
    }
  }
  for (int64_t r = 0; r < strip_rows; ++r) {
    float* const to = p.c + r * p.c_stride + panel * lanes;
    Vec sum = first_run == 0 ? splat(0) : load(to);
    for (int64_t i = 0; i < runs; ++i) {
      const RunTerms& input = inputs[i * strip_rows + r].terms;
      const auto dot = [&](int part) { return start_of_dot<Dtype>(input, part) + batch.dots[i][part][r]; };
      sum = add_run<Dtype>(sum, batch.scales[i], input, {dot(0), dot(F::parts - 1)});
    }
    store(to, sum);
  }
}

void multiply_on_tiles(const QuantizedProduct& product) {
  if (product.rows < strip_rows) return avx512::multiply_with_vnni(product);
  Batch batch;
  with_quantized(product.b_dtype, [&]<ck_dtype Dtype>() {
    for (int64_t run = 0; run < product.runs; run += batch_runs) {
      for (int64_t panel = 0; panel < product.panels; ++panel) add_batch<Dtype>(product, panel, run, batch);
    }
  });
}

}  // namespace

constinit const LinearKernels int8_products = quantized_kernels<multiply_on_tiles>(
    {"int8_tile_linear", "int8_tile_gated_linear", "int8_tile_qkv_linear"},
    on_tiles({.features = int8_features}));

}  // namespace ck::amx
