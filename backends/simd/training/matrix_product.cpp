// The left factor is packed as fp32 rows, and the right one as fp32 panels.
#include "simd/training/matrix_product.hpp"

namespace ck::simd {
namespace {

bool is_used_in_place(const Factor& left) { return left.dtype == CK_FP32 && !left.transposed; }

// An odd number of cache lines, or the rows of a tile could all fall into the same sets.
int64_t row_stride(const Factor& left) { return left.padded_depth() + 16; }
int64_t panel_stride(const Factor& right) { return (right.padded_depth() + 1) * panel_width; }

float* floats_of(const Packed& packed) { return reinterpret_cast<float*>(packed.data); }

}  // namespace

int64_t VectorProduct::left_bytes(const Factor& left) {
  return is_used_in_place(left) ? 0 : left.padded_size() * row_stride(left) * packed_element_bytes;
}

int64_t VectorProduct::right_bytes(const Factor& right) {
  return right.padded_size() / panel_width * panel_bytes(right);
}
int64_t VectorProduct::panel_bytes(const Factor& right) { return panel_stride(right) * packed_element_bytes; }

void VectorProduct::pack_left(const Packed& left, int64_t band) {
  if (is_used_in_place(left.factor)) return;
  float* const to = floats_of(left);
  const int64_t stride = row_stride(left.factor);
  for_each_square<Along::depth>(left.factor, band, [=](int64_t i, int64_t k, const Square& square) {
    unrolled<lanes>([&](int r) { store(to + (i + r) * stride + k, square[r]); });
  });
}

void VectorProduct::pack_right(const Packed& right, int64_t band) {
  float* const to = floats_of(right);
  const int64_t stride = panel_stride(right.factor);
  for_each_square<Along::size>(right.factor, band, [=](int64_t j, int64_t k, const Square& square) {
    float* const line = to + j / panel_width * stride + k * panel_width + j % panel_width;
    unrolled<lanes>([&](int r) { store(line + r * panel_width, square[r]); });
  });
}

void VectorProduct::multiply(const Packed& left, const Packed& right, Columns wanted, const Tile& tile) {
  const bool in_place = is_used_in_place(left.factor);
  const float* a =
      in_place ? static_cast<const float*>(left.factor.data) + left.factor.skipped : floats_of(left);
  const int64_t a_stride = in_place ? left.factor.stride : row_stride(left.factor);
  const int64_t b_stride = panel_bytes(right.factor);
  simd::multiply(
      {.rows = tile.rows,
       .panels = ceil_div(wanted.count, panel_width),
       .depth = tile.depth,
       .a = a + tile.row * a_stride + tile.k,
       .a_stride = a_stride,
       .b_dtype = CK_FP32,
       .b = right.data + wanted.first / panel_width * b_stride + tile.k * panel_width * packed_element_bytes,
       .b_stride = b_stride,
       .c = tile.c,
       .c_stride = tile.c_stride,
       .accumulate = tile.accumulate});
}

}  // namespace ck::simd
