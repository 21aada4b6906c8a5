// Products of matrices that change between steps, and so are packed for each use. amx has a class
// like VectorProduct, and the kernels are written over either.
#pragma once

#include "simd/products/microkernel.hpp"
#include "simd/products/row_sums.hpp"
#include "simd/training/factor.hpp"

namespace ck::simd {

struct VectorProduct {
  static constexpr int64_t tile_height = tile_rows;
  /// What the first of the columns of a `multiply` must be a multiple of.
  static constexpr int64_t tile_width = panel_width;
  static constexpr int64_t packed_element_bytes = sizeof(float);

  /// The most depth for a pass over the rows.
  static int64_t max_depth(const ck_host* host) {
    return host->l2_bytes / (4 * panel_width * packed_element_bytes);
  }

  /// 0 for a factor that is used where it lies.
  static int64_t left_bytes(const Factor& left);
  static int64_t right_bytes(const Factor& right);
  static int64_t panel_bytes(const Factor& right);
  static void pack_left(const Packed& left, int64_t band);
  static void pack_right(const Packed& right, int64_t band);

  /// It may write rubbish to whole tiles' rows and columns.
  static void multiply(const Packed& left, const Packed& right, Columns wanted, const Tile& tile);
};

/// Hands out aligned pieces of scratch memory. Without a start it only counts.
class Scratch {
 public:
  explicit Scratch(void* start = nullptr) : start_(static_cast<std::byte*>(start)) {}

  template <class T = float>
  T* take(int64_t count) {
    const int64_t offset = std::exchange(used_, used_ + round_up(count * int64_t{sizeof(T)}, 64));
    return start_ == nullptr ? nullptr : reinterpret_cast<T*>(start_ + offset);
  }
  int64_t used() const { return used_; }

 private:
  std::byte* start_;
  int64_t used_ = 0;
};

template <class Method>
Packed pack_left(const Factor& factor, std::byte* to) {
  for (int64_t band = 0; band < factor.bands(); ++band) Method::pack_left({factor, to}, band);
  return {factor, to};
}

template <class Method>
Packed pack_right(const Factor& factor, std::byte* to) {
  for (int64_t band = 0; band < factor.bands(); ++band) Method::pack_right({factor, to}, band);
  return {factor, to};
}

/// The whole of a small product. `c` has room for whole bands both ways.
template <class Method>
void multiply_all(const Packed& left, const Packed& right, float* c, int64_t c_stride, bool accumulate) {
  constexpr int64_t elements_in_cache = 64 << 10;
  const int64_t depth = left.factor.depth;
  const int64_t block = round_up(ceil_div(elements_in_cache, depth), band_rows);
  for (int64_t first = 0; first < right.factor.size; first += block) {
    for (int64_t r = 0; r < left.factor.size; r += Method::tile_height) {
      Method::multiply(left, right, {first, std::min(block, right.factor.size - first)},
                       {r, std::min(Method::tile_height, left.factor.size - r), 0, depth,
                        c + r * c_stride + first, c_stride, accumulate});
    }
  }
}

}  // namespace ck::simd
