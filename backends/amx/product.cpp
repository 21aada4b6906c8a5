#include "product.hpp"

#include "bf16/product.hpp"

namespace ck::amx {
namespace {

using simd::lanes;

/// Four tiles of sums, so that each tile that is loaded serves two products.
enum Register { c00, c01, c10, c11, a0, a1, b0, b1 };

template <int Left, int Right>
void begin_sums(Tiles& tiles, const Product& p, const float* c) {
  if (p.accumulate) {
    tiles.load<Left>(c, p.c_stride * int64_t{sizeof *c});
    tiles.load<Right>(c + lanes, p.c_stride * int64_t{sizeof *c});
  } else {
    tiles.zero<Left>();
    tiles.zero<Right>();
  }
}

template <int Left, int Right>
void store_sums(Tiles& tiles, const Product& p, float* c) {
  tiles.store<Left>(c, p.c_stride * int64_t{sizeof *c});
  tiles.store<Right>(c + lanes, p.c_stride * int64_t{sizeof *c});
}

/// Spreads one panel's part of an Upcoming over its steps. A burst would hold up the loads of the tiles.
class Fetcher {
 public:
  Fetcher(const Upcoming& upcoming, int64_t panel, int64_t steps)
      : next_(upcoming.first + panel * upcoming.stride), lines_(ceil_div(upcoming.bytes, 64 * steps)) {}

  void step() {
    for (int64_t i = 0; i < lines_; ++i, next_ += 64) __builtin_prefetch(next_, 0, 2);
  }

 private:
  const std::byte* next_;
  int64_t lines_;
};

// The strip serves every panel and should stay in L1, so the panels stream past it.
template <bool Tall>
void multiply_on_tiles(const Product& p, int64_t panel) {
  constexpr int64_t line_bytes = line_size * sizeof(uint16_t);
  float* const c = p.c + panel * panel_width;
  Tiles tiles;
  begin_sums<c00, c01>(tiles, p, c);
  if constexpr (Tall) begin_sums<c10, c11>(tiles, p, c + tile_rows * p.c_stride);
  Fetcher next_a(p.next_a, panel, p.depth / step_depth);
  Fetcher next_b(p.next_b, panel, p.depth / step_depth);
  const uint16_t* b = p.b + panel * p.b_stride;
  const uint16_t* const end = b + p.depth * panel_width;
  for (const uint16_t* a = p.a; b != end; a += strip_rows * step_depth, b += step_depth * panel_width) {
    tiles.load<a0>(a, tile_row_bytes);
    tiles.stream<b0>(b, line_bytes);
    tiles.multiply_bf16<c00, a0, b0>();
    tiles.stream<b1>(b + line_size / 2, line_bytes);
    tiles.multiply_bf16<c01, a0, b1>();
    if constexpr (Tall) {
      tiles.load<a1>(a + tile_rows * step_depth, tile_row_bytes);
      tiles.multiply_bf16<c10, a1, b0>();
      tiles.multiply_bf16<c11, a1, b1>();
    }
    next_a.step();
    next_b.step();
  }
  store_sums<c00, c01>(tiles, p, c);
  if constexpr (Tall) store_sums<c10, c11>(tiles, p, c + tile_rows * p.c_stride);
}

void multiply_on_vectors(const Product& p) {
  static_assert(max_vector_rows <= avx512::pair_tile_rows);
  avx512::multiply_pairs({.rows = p.rows,
                          .panels = p.panels,
                          .depth = p.depth,
                          .a = p.a,
                          .a_step = p.unit.step_size(),
                          .b = p.b,
                          .b_stride = p.b_stride,
                          .c = p.c,
                          .c_stride = p.c_stride,
                          .accumulate = p.accumulate});
}

}  // namespace

void multiply(const Product& product) {
  if (!product.unit.uses_tiles()) return multiply_on_vectors(product);
  for (int64_t panel = 0; panel < product.panels; ++panel) {
    if (product.rows > tile_rows) {
      multiply_on_tiles<true>(product, panel);
    } else {
      multiply_on_tiles<false>(product, panel);
    }
  }
}

}  // namespace ck::amx
