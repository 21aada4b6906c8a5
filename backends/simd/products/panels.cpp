// A band is packed a tile at a time: a piece of each row is copied out, and transposed in registers.
#include "simd/products/panels.hpp"

#include <bit>
#include <cstring>

#include <ckernel/layouts.h>

#include "simd/sweep.hpp"

namespace ck::simd {
namespace {

size_t panel_bytes(const ck_tensor* matrix) {
  return round_up(matrix->shape[0], panel_width) * columns(matrix) * element_bytes(matrix->dtype);
}

/// Of each row. Whole rows may be a multiple of 4 kB apart, and would then evict each other from the cache.
constexpr int64_t tile_row_bytes = 256;
constexpr int tile_vectors = tile_row_bytes / sizeof(Vec);
using BandTile = Words[panel_width][tile_vectors];

/// Writes the `lanes` lines that vector `v` of each row holds.
void pack_float_lines(const BandTile& tile, int v, std::byte* lines) {
  for (int64_t half = 0; half < 2; ++half) {
    Vec square[lanes];
    unrolled<lanes>([&](int i) { square[i] = std::bit_cast<Vec>(tile[half * lanes + i][v]); });
    transpose(square);
    unrolled<lanes>(
        [&](int64_t i) { store(reinterpret_cast<float*>(lines) + (2 * i + half) * lanes, square[i]); });
  }
}

/// Here they are twice as many. A word of a row has two lines' elements, and a word of a line two rows'.
template <ck_dtype Dtype>
void pack_short_lines(const BandTile& tile, int v, std::byte* lines) {
  unrolled<2>([&](int odd) {
    Vec square[lanes];
    unrolled<lanes>([&](int i) {
      const Words low = tile[Dtype == CK_BF16 ? i : 2 * i][v];
      const Words high = tile[Dtype == CK_BF16 ? i + lanes : 2 * i + 1][v];
      square[i] = std::bit_cast<Vec>(odd ? low >> 16 | (high & 0xFFFF0000U) : (low & 0xFFFFU) | high << 16);
    });
    transpose(square);
    unrolled<lanes>(
        [&](int64_t i) { store(reinterpret_cast<float*>(lines) + (2 * i + odd) * lanes, square[i]); });
  });
}

template <auto PackLines>
[[gnu::flatten]] void transpose_band(const ck_tensor* band, std::byte* panel) {
  constexpr int64_t bytes_per_vector = panel_width * sizeof(Vec);
  const int64_t row_bytes = columns(band) * element_bytes(band->dtype);
  const auto* const rows = static_cast<const std::byte*>(band->data);
  BandTile tile = {};
  const auto pack_tile = [&](int64_t first, int64_t bytes, std::byte* lines) {
    for (int64_t r = 0; r < band->shape[0]; ++r) std::memcpy(tile[r], rows + r * row_bytes + first, bytes);
    const auto* const next_lines = reinterpret_cast<const float*>(panel + (first + bytes) * panel_width);
    for (int v = 0; v < tile_vectors; ++v) {
      prefetch(next_lines + v * panel_width * lanes, panel_width * lanes);
      PackLines(tile, v, lines + v * bytes_per_vector);
    }
  };
  const int64_t whole = row_bytes / tile_row_bytes * tile_row_bytes;
  for (int64_t first = 0; first < whole; first += tile_row_bytes)
    pack_tile(first, tile_row_bytes, panel + first * panel_width);
  if (whole == row_bytes) return;
  std::byte last_lines[sizeof tile];
  pack_tile(whole, row_bytes - whole, last_lines);
  std::memcpy(panel + whole * panel_width, last_lines, (row_bytes - whole) * panel_width);
}

void pack_panel(const ck_tensor* band, void* to) {
  auto* const panel = static_cast<std::byte*>(to);
  if (band->dtype == CK_FP32) return transpose_band<pack_float_lines>(band, panel);
  if (band->dtype == CK_BF16) return transpose_band<pack_short_lines<CK_BF16>>(band, panel);
  transpose_band<pack_short_lines<CK_FP16>>(band, panel);
}

// Plugins read these formats. An arrangement that changes must get a new one, or become private.
uint64_t panel_format(const ck_tensor* matrix) {
  return matrix->dtype == CK_BF16 ? CK_FORMAT_BF16_PANELS : CK_FORMAT_PANELS;
}

}  // namespace

constinit const ck_layout panel_layout{sizeof(ck_layout), "panels",   panel_bytes,
                                       panel_width,       pack_panel, panel_format};

}  // namespace ck::simd
