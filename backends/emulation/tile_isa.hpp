// amx/native/tile_isa.hpp in plain C++, after the pseudocode in Intel's manual. Where the CPU would
// raise a fault, the model names the cause and aborts.
#pragma once

#include "bf16_isa.hpp"
#include "tile_config.hpp"

namespace ck::amx {

void configure_tiles(const TileConfig& config);
void release_tiles();

class Tiles {
 public:
  /// The registers start as NaN, to show up a kernel that counts on what was left in them.
  Tiles() { std::memset(data_, 0xFF, sizeof data_); }

  template <int Tile>
  void zero() {
    zero(Tile);
  }
  template <int Tile>
  void load(const void* from, int64_t stride) {
    load(Tile, from, stride);
  }
  template <int Tile>
  void stream(const void* from, int64_t stride) {
    load(Tile, from, stride);
  }
  template <int Tile>
  void store(void* to, int64_t stride) {
    store(Tile, to, stride);
  }
  template <int C, int A, int B>
  void multiply_bf16() {
    multiply_bf16(C, A, B);
  }

 private:
  void zero(int tile);
  void load(int tile, const void* from, int64_t stride);
  void store(int tile, void* to, int64_t stride) const;
  void multiply_bf16(int c, int a, int b);

  unsigned char data_[tile_count][tile_rows][tile_row_bytes];
};

void store_pairs(uint16_t* to, const simd::Vec& even, const simd::Vec& odd);

}  // namespace ck::amx
