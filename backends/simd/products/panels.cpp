#include "simd/products/panels.hpp"

#include <algorithm>

#include <ckernel/layouts.h>

namespace ck::simd {
namespace {

size_t panel_bytes(const ck_tensor* matrix) {
  return round_up(matrix->shape[0], panel_width) * columns(matrix) * element_bytes(matrix->dtype);
}

template <class Element>
void transpose_band(const ck_tensor* band, Element* panel) {
  constexpr int64_t lines_in_cache = 64;
  const int64_t depth = columns(band);
  for (int64_t first = 0; first < depth; first += lines_in_cache) {
    const int64_t end = std::min(depth, first + lines_in_cache);
    for (int64_t r = 0; r < band->shape[0]; ++r) {
      const Element* from = row<const Element>(band, r);
      Element* to = panel + place_in_line(band->dtype, r);
#pragma GCC unroll 4
      for (int64_t k = first; k < end; ++k) to[k * panel_width] = from[k];
    }
  }
}

void pack_panel(const ck_tensor* band, void* panel) {
  if (band->dtype == CK_FP32) {
    transpose_band(band, static_cast<float*>(panel));
  } else {
    transpose_band(band, static_cast<uint16_t*>(panel));
  }
}

// Plugins read these formats. An arrangement that changes must get a new one, or become private.
uint64_t panel_format(const ck_tensor* matrix) {
  return matrix->dtype == CK_BF16 ? CK_FORMAT_BF16_PANELS : CK_FORMAT_PANELS;
}

}  // namespace

constinit const ck_layout panel_layout{sizeof(ck_layout), "panels",   panel_bytes,
                                       panel_width,       pack_panel, panel_format};

}  // namespace ck::simd
