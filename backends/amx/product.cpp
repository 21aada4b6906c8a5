#include "product.hpp"

namespace ck::amx {
namespace {

using simd::lanes;
using simd::Vec;

/// The elements of a panel for one pair of depths.
constexpr int64_t line_size = 2 * panel_width;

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

template <int Rows, int Panels>
[[gnu::flatten]] void multiply_on_vectors(const Product& p, int64_t first_panel) {
  using simd::unrolled;
  constexpr int vectors = 2 * Panels;
  float* const c = p.c + first_panel * panel_width;
  Vec sums[Rows][vectors];
  unrolled<Rows>([&](int r) {
    unrolled<vectors>([&](int v) {
      sums[r][v] = p.accumulate ? simd::load(c + r * p.c_stride + v * lanes) : simd::splat(0);
    });
  });
  const uint16_t* line = p.b + first_panel * p.b_stride;
  const uint16_t* const end = line + p.depth * panel_width;
  for (const uint16_t* a = p.a; line != end; a += p.unit.step_size()) {
    for (int k = 0; k < step_depth; k += 2, line += line_size) {
      Pairs b[vectors];
      unrolled<vectors>([&](int v) {
        const uint16_t* const from = line + v / 2 * p.b_stride + v % 2 * line_size / 2;
        b[v] = load_pairs(from);
        __builtin_prefetch(from + 8 * line_size, 0, 2);
      });
      unrolled<Rows>([&](int r) {
        const Pairs x = splat_pair(a + r * step_depth + k);
        unrolled<vectors>([&](int v) { sums[r][v] = dot_pairs(sums[r][v], x, b[v]); });
      });
    }
  }
  unrolled<Rows>([&](int r) {
    unrolled<vectors>([&](int v) { simd::store(c + r * p.c_stride + v * lanes, sums[r][v]); });
  });
}

// Each panel is a stream for memory to fetch. The sums take at most half of the registers.
template <int Rows, int Panels = simd::vector_registers / 4 / Rows>
void multiply_panels(const Product& product, int64_t panel = 0) {
  for (; panel + Panels <= product.panels; panel += Panels) multiply_on_vectors<Rows, Panels>(product, panel);
  if constexpr (Panels > 1) multiply_panels<Rows, Panels / 2>(product, panel);
}

template <int Rows = max_vector_rows>
void multiply_rows(const Product& product) {
  if (product.rows == Rows) return multiply_panels<Rows>(product);
  if constexpr (Rows > 1) multiply_rows<Rows - 1>(product);
}

}  // namespace

void multiply(const Product& product) {
  if (!product.unit.uses_tiles()) return multiply_rows(product);
  for (int64_t panel = 0; panel < product.panels; ++panel) {
    if (product.rows > tile_rows) {
      multiply_on_tiles<true>(product, panel);
    } else {
      multiply_on_tiles<false>(product, panel);
    }
  }
}

}  // namespace ck::amx
