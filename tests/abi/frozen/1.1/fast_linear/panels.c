/* The layout for when none that is offered will do: the panels of <ckernel/layouts.h>, one strip wide. */
#include "linear.h"

static size_t panel_bytes(const ck_tensor* weight) {
  const int64_t panels = (weight->shape[0] + STRIP - 1) / STRIP;
  return (size_t)(panels * STRIP * weight->shape[1] * element_bytes(weight));
}

static void pack_panel(const ck_tensor* band, void* panel) {
  const int64_t depth = band->shape[1];
  for (int64_t r = 0; r < band->shape[0]; ++r) {
    for (int64_t k = 0; k < depth; ++k) {
      if (band->dtype == CK_FP32) {
        ((float*)panel)[k * STRIP + r] = ((const float*)band->data)[r * depth + k];
      } else {
        const int64_t place = r % LANES * 2 + r / LANES;
        ((uint16_t*)panel)[k * STRIP + place] = ((const uint16_t*)band->data)[r * depth + k];
      }
    }
  }
}

static uint64_t panel_format(const ck_tensor* weight) {
  return weight->dtype == CK_FP32 ? CK_FORMAT_PANELS : CK_FORMAT_BF16_PANELS;
}

const ck_layout own_panels = {
    .struct_size = sizeof(ck_layout),
    .name = "strips",
    .bytes = panel_bytes,
    .band_rows = STRIP,
    .pack = pack_panel,
    .format = panel_format,
};
