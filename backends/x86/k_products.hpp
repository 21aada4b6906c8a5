// Products with q4_k, q5_k and q6_k without VNNI.
//
//   up to 4 rows                              more rows
//   for each tile of panels                   for each tile of panels
//     for each block: rescale the sums          for each block: rescale the sums
//       for each run                              for each run: unpack to memory
//         unpack, dot, add to the sums              for each tile of rows: dot, add to the sums
//
// A sum meets the same operations either way.
#pragma once

#include "simd/products/quantized/streams.hpp"
#include "x86/k_tile.hpp"

namespace ck::x86 {

template <ck_dtype Dtype, int Panels>
class KProducts {
 public:
  template <int Rows>
  [[gnu::flatten, gnu::noinline]] static void multiply_few_rows(const QuantizedProduct product) {
    Vec sums[Rows][Panels];
    for_each_run(
        product, Rows, sums,
        [&](const Streams& panels, const Blocks& blocks, int run, const InputRun* inputs) {
          KTile<Dtype, Rows, Panels>::add(
              sums, inputs,
              [&](int p, int j)
                  __attribute__((always_inline)) { return unpack_word<Dtype>(panels.block(p), run, j); },
              [&](int p) __attribute__((always_inline)) { return blocks[p].factors(panels.block(p), run); });
        });
  }

  [[gnu::flatten, gnu::noinline]] static void multiply_strip(const QuantizedProduct product) {
    constexpr int tile_rows = vector_registers / 8;
    Vec sums[strip_rows][Panels];
    Unpacked unpacked;
    for_each_run(product, product.rows, sums,
                 [&](const Streams& panels, const Blocks& blocks, int run, const InputRun* inputs) {
                   unpack(panels, blocks, run, unpacked);
                   int64_t r = 0;
                   for (; r + tile_rows <= product.rows; r += tile_rows)
                     add_unpacked<tile_rows>(sums + r, inputs + r, unpacked);
                   for (; r < product.rows; ++r) add_unpacked<1>(sums + r, inputs + r, unpacked);
                 });
  }

 private:
  using Block = Format<Dtype>;
  using Streams = PanelStreams<Panels>;
  using Blocks = KBlocks<Dtype>[Panels];

  struct Unpacked {
    Words codes[words_per_run][Panels];
    KFactors factors[Panels];
  };

  static void for_each_run(const QuantizedProduct& product, int64_t rows, Vec (*sums)[Panels],
                           const auto& add_run) {
    for (int64_t index = 0; index < Streams::stretch(product); ++index) {
      Streams panels(product, index);
      Blocks blocks;
      const auto rescale = [&](const auto& factor_of) {
        Vec factors[Panels];
#pragma GCC unroll 8
        for (int p = 0; p < Panels; ++p) factors[p] = factor_of(p);
#pragma GCC unroll 4
        for (int64_t r = 0; r < rows; ++r) {
#pragma GCC unroll 8
          for (int p = 0; p < Panels; ++p) sums[r][p] = sums[r][p] * factors[p];
        }
      };
      std::memset(sums, 0, rows * sizeof sums[0]);
      panels.for_each_run(product.runs, Block::runs, Block::block_bytes, [&](int run, int64_t run_in_row) {
        if (run == 0) rescale([&](int p) { return blocks[p].enter(panels.block(p)); });
        add_run(panels, blocks, run, product.a + run_in_row * rows);
      });
      rescale([&](int p) { return blocks[p].unit(); });
#pragma GCC unroll 4
      for (int64_t r = 0; r < rows; ++r) panels.store_row(product.c + r * product.c_stride, sums[r]);
    }
  }

  static void unpack(const Streams& panels, const Blocks& blocks, int run, Unpacked& to) {
#pragma GCC unroll 8
    for (int p = 0; p < Panels; ++p) {
      const std::byte* const block = panels.block(p);
      const KFactors factors = blocks[p].factors(block, run);
      Words codes[words_per_run];
#pragma GCC unroll 8
      for (int j = 0; j < words_per_run; ++j) codes[j] = unpack_word<Dtype>(block, run, j);
#pragma GCC unroll 8
      for (int j = 0; j < words_per_run; ++j) to.codes[j][p] = codes[j];
      to.factors[p].sub_scales[0] = factors.sub_scales[0];
      if (Block::parts == 2) to.factors[p].sub_scales[1] = factors.sub_scales[1];
      if (Block::has_minimum) to.factors[p].minimum = factors.minimum;
    }
  }

  template <int Rows>
  static void add_unpacked(Vec (*sums)[Panels], const InputRun* inputs, const Unpacked& unpacked) {
#pragma GCC unroll 4
    for (int r = 0; r < Rows; ++r) __builtin_prefetch(inputs + r + strip_rows);
    // Or the compiler would try to hold the weights from one tile to the next.
    asm volatile("" ::: "memory");
    KTile<Dtype, Rows, Panels>::add(
        sums, inputs, [&](int p, int j) { return unpacked.codes[j][p]; },
        [&](int p) -> const KFactors& { return unpacked.factors[p]; });
  }
};

template <ck_dtype Dtype>
void multiply_k_quant(const QuantizedProduct& product) {
  if (product.rows > integer_tile_rows) return KProducts<Dtype, least_streams>::multiply_strip(product);
  with_tile_for_few_rows<integer_tile_panels>(product, [&]<int Rows, int Panels>() {
    KProducts<Dtype, Panels>::template multiply_few_rows<Rows>(product);
  });
}

}  // namespace ck::x86
