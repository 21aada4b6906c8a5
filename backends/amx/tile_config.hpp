#pragma once

#include <cstdint>

namespace ck::amx {

/// The limits of palette 1.
inline constexpr int tile_count = 8;
inline constexpr int tile_rows = 16;
inline constexpr int tile_row_bytes = 64;

/// The operand of LDTILECFG.
struct TileConfig {
  uint8_t palette;
  uint8_t start_row;
  uint8_t reserved[14];
  uint16_t row_bytes[16];
  uint8_t rows[16];
};
static_assert(sizeof(TileConfig) == 64);

/// The one configuration in use: every tile as large as it can be. It suits any element type.
inline constexpr TileConfig full_tiles = [] {
  TileConfig config{.palette = 1};
  for (int i = 0; i < tile_count; ++i) {
    config.row_bytes[i] = tile_row_bytes;
    config.rows[i] = tile_rows;
  }
  return config;
}();

}  // namespace ck::amx
