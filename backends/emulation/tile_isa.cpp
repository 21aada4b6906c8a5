#include "tile_isa.hpp"

#include <cstdio>
#include <cstdlib>

namespace ck::amx {
namespace {

using namespace simd::bf16_model;
using simd::lanes;

// Under the default model of thread-local storage a thread's first use allocates, which a kernel may not.
[[gnu::tls_model("initial-exec")]] constinit thread_local TileConfig current{};

void require(bool holds, const char* instruction, const char* otherwise) {
  if (holds) return;
  std::fprintf(stderr, "%s would fault: %s\n", instruction, otherwise);
  std::abort();
}

void require_configured(const char* instruction, int tile) {
  require(current.palette != 0, instruction, "no tile configuration is loaded");
  require(tile >= 0 && tile < tile_count && current.rows[tile] != 0, instruction,
          "the tile is not configured");
}

void require_dwords(const char* instruction, int tile) {
  require_configured(instruction, tile);
  require(current.row_bytes[tile] % 4 == 0, instruction, "the tile's rows are not whole dwords");
}

void require_product(const char* name, int c, int a, int b) {
  for (const int tile : {c, a, b}) require_dwords(name, tile);
  require(c != a && c != b && a != b, name, "a tile is named twice");
  require(current.rows[c] == current.rows[a] && current.row_bytes[c] == current.row_bytes[b] &&
              current.row_bytes[a] / 4 == current.rows[b],
          name, "the tiles' shapes do not fit");
}

/// Where a load or a store begins. The next one begins at row 0.
int take_start_row(const char* instruction, int tile) {
  require_dwords(instruction, tile);
  const int start = current.start_row;
  require(start < current.rows[tile], instruction, "the start row is past the tile's rows");
  current.start_row = 0;
  return start;
}

using WideRow = std::array<float, 2 * lanes>;

WideRow widened_row(const unsigned char* row) {
  simd::Pairs narrow;
  std::memcpy(narrow.data(), row, sizeof narrow);
  WideRow wide;
  for (int i = 0; i < 2 * lanes; ++i) wide[i] = widened(narrow[i]);
  return wide;
}

}  // namespace

void configure_tiles(const TileConfig& config) {
  constexpr const char* name = "LDTILECFG";
  require(config.palette <= 1, name, "there is no such palette");
  if (config.palette == 0) return release_tiles();
  for (const uint8_t byte : config.reserved) require(byte == 0, name, "a reserved byte is not zero");
  for (int i = 0; i < std::ssize(config.rows); ++i) {
    require(config.rows[i] <= tile_rows && config.row_bytes[i] <= tile_row_bytes, name,
            "a tile is too large");
    require((config.rows[i] == 0) == (config.row_bytes[i] == 0), name,
            "a tile has only one of its two sizes");
    require(i < tile_count || config.rows[i] == 0, name, "there are too many tiles");
  }
  current = config;
}

void release_tiles() { current = {}; }

void Tiles::zero(int tile) {
  require_configured("TILEZERO", tile);
  std::memset(data_[tile], 0, sizeof data_[tile]);
  current.start_row = 0;
}

void Tiles::load(int tile, const void* from, int64_t stride) {
  for (int r = take_start_row("TILELOADD", tile); r < tile_rows; ++r) {
    std::memset(data_[tile][r], 0, tile_row_bytes);
    if (r >= current.rows[tile]) continue;
    std::memcpy(data_[tile][r], static_cast<const char*>(from) + r * stride, current.row_bytes[tile]);
  }
}

void Tiles::store(int tile, void* to, int64_t stride) const {
  for (int r = take_start_row("TILESTORED", tile); r < current.rows[tile]; ++r) {
    std::memcpy(static_cast<char*>(to) + r * stride, data_[tile][r], current.row_bytes[tile]);
  }
}

void Tiles::multiply_bf16(int c, int a, int b) {
  require_product("TDPBF16PS", c, a, b);
  std::array<WideRow, tile_rows> right;
  for (int k = 0; k < current.rows[b]; ++k) right[k] = widened_row(data_[b][k]);
  for (int m = 0; m < tile_rows; ++m) {
    // The even and the odd products are summed apart, and meet only at the end.
    const WideRow left = widened_row(data_[a][m]);
    WideRow halves{};
    for (int k = 0; k < current.rows[b]; ++k) {
      WideRow pair;
      for (int i = 0; i < 2 * lanes; ++i) pair[i] = left[2 * k + i % 2];
      for (int i = 0; i < 2 * lanes; ++i) halves[i] = add_product(halves[i], pair[i], right[k][i]);
    }
    std::array<float, lanes> sums;
    std::memcpy(sums.data(), data_[c][m], sizeof sums);
    for (int n = 0; n < lanes; ++n) {
      const bool inside = m < current.rows[c] && n < current.row_bytes[c] / 4;
      sums[n] = inside ? flushed(flushed(sums[n]) + flushed(halves[2 * n] + halves[2 * n + 1])) : 0;
    }
    std::memcpy(data_[c][m], sums.data(), sizeof sums);
  }
  current.start_row = 0;
}

void store_pairs(uint16_t* to, const simd::Vec& even, const simd::Vec& odd) {
  for (int i = 0; i < lanes; ++i) {
    *to++ = ck_fp32_to_bf16(flushed(even[i]));
    *to++ = ck_fp32_to_bf16(flushed(odd[i]));
  }
}

}  // namespace ck::amx
