// Products with fp8 weights. Their range is too wide for integers, so the input's codes become floats.
#include "simd/products/quantized/fp8.hpp"

#include <limits>

#include "simd/products/quantized/streams.hpp"

namespace ck::simd {
namespace {

using RunOfFloats = float[run_length];

void codes_as_floats(const InputRun& run, RunOfFloats& to) {
  unrolled<run_length / lanes>(
      [&](int v) { store(to + v * lanes, to_floats(load_bytes(run.codes + v * lanes))); });
}

Vec add_fp8_run(Vec sum, Vec dot, const std::byte* block, const InputRun& input) {
  return fma(dot * splat(fp8_gain) * fp8_scale(block), splat(input.terms.scale), sum);
}

[[gnu::flatten, gnu::noinline]] void multiply_fp8_row(const QuantizedProduct product) {
  using Streams = PanelStreams<least_streams>;
  for (int64_t index = 0; index < Streams::stretch(product); ++index) {
    Streams panels(product, index);
    Vec sums[least_streams] = {};
    panels.for_each_run(product.runs, 1, fp8_block_bytes, [&](int /*run*/, int64_t run_in_row) {
      RunOfFloats inputs;
      codes_as_floats(product.a[run_in_row], inputs);
      Vec dots[least_streams] = {};
      for (int j = 0; j < words_per_run; ++j) {
        unrolled<least_streams>([&](int panel) {
          Vec weights[4];
          unpack_fp8(panels.block(panel), j, weights);
          unrolled<4>([&](int i) { dots[panel] = fma(weights[i], splat(inputs[4 * j + i]), dots[panel]); });
        });
      }
      unrolled<least_streams>([&](int panel) {
        sums[panel] = add_fp8_run(sums[panel], dots[panel], panels.block(panel), product.a[run_in_row]);
      });
    });
    panels.store_row(product.c, sums);
  }
}

// The last tile repeats the last row, as a smaller one would only wait for its few sums.
[[gnu::flatten, gnu::noinline]] void multiply_fp8_strip(const QuantizedProduct product) {
  constexpr int height = integer_tile_rows;
  constexpr int width = integer_tile_panels;
  using Streams = PanelStreams<width>;
  Vec sums[strip_rows][width];
  for (int64_t index = 0; index < Streams::stretch(product); ++index) {
    Streams panels(product, index);
    std::memset(sums, 0, round_up(product.rows, height) * sizeof sums[0]);
    panels.for_each_run(product.runs, 1, fp8_block_bytes, [&](int /*run*/, int64_t run_in_row) {
      const auto input = [&](int64_t r) {
        return product.a + run_in_row * product.rows + std::min(r, product.rows - 1);
      };
      RunOfFloats inputs[strip_rows];
      for (int64_t r = 0; r < round_up(product.rows, height); ++r) codes_as_floats(*input(r), inputs[r]);
      Vec weights[width][run_length];
      for (int j = 0; j < words_per_run; ++j)
        unrolled<width>([&](int panel) { unpack_fp8(panels.block(panel), j, weights[panel] + 4 * j); });
      for (int64_t first = 0; first < product.rows; first += height) {
        Vec dots[height * width] = {};
#pragma GCC unroll 4
        for (int k = 0; k < run_length; ++k) {
          unrolled<height * width>([&](int i) {
            dots[i] = fma(weights[i % width][k], splat(inputs[first + i / width][k]), dots[i]);
          });
        }
        unrolled<height * width>([&](int i) {
          Vec& sum = sums[first + i / width][i % width];
          sum = add_fp8_run(sum, dots[i], panels.block(i % width), *input(first + i / width));
        });
      }
    });
    for (int64_t r = 0; r < product.rows; ++r) panels.store_row(product.c + r * product.c_stride, sums[r]);
  }
}

}  // namespace

void multiply_fp8(const QuantizedProduct& product) {
  if (product.rows == 1) return multiply_fp8_row(product);
  multiply_fp8_strip(product);
}

void pack_fp8_panel(const ck_tensor* band, std::byte* panel) {
  const auto* from = static_cast<const uint8_t*>(band->data);
  for (int64_t lane = 0; lane < band->shape[0]; ++lane) {
    for (int64_t run = 0; run < columns(band) / run_length; ++run, from += ck_block_bytes(CK_FP8)) {
      std::byte* const block = panel + run * fp8_block_bytes;
      float scale = 0;
      std::memcpy(&scale, from, sizeof scale);
      const uint8_t* const codes = from + sizeof scale;
      for (int i = 0; i < run_length / 2; ++i) {
        const int first = codes[i / 2 * 4 + i % 2];
        const int second = codes[i / 2 * 4 + i % 2 + 2];
        // In fp16's bits, a NaN of E4M3 would be a number.
        if (first % 128 == 127 || second % 128 == 127) scale = std::numeric_limits<float>::quiet_NaN();
        const auto both =
            static_cast<uint16_t>(first / 128 << 15 | second / 128 << 14 | first % 128 << 7 | second % 128);
        std::memcpy(block + sizeof(Words) + (i * lanes + lane) * sizeof both, &both, sizeof both);
      }
      std::memcpy(block + lane * sizeof scale, &scale, sizeof scale);
    }
  }
}

}  // namespace ck::simd
