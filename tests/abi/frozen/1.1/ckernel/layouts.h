/*
 * Sharing a weight with the kernels of another backend. Since ABI 1.1.
 *
 * The host keeps a copy of a weight for each layout that is asked for. A kernel with the flag
 * CK_KERNEL_SHARES_LAYOUTS is offered the layouts of the kernel that would otherwise take the node,
 * and may ask for the same:
 *
 *   const ck_layout* offered = ck_offered_layout(plan, CK_LINEAR_WEIGHT);
 *   if (ck_format_of(offered, weight) != CK_FORMAT_PANELS || offered->band_rows != 16)
 *     return "it reads panels of 16 rows";
 *   plan->layouts[CK_LINEAR_WEIGHT] = offered;
 *
 * What is offered depends on the CPU, the dtype and the release. A format and band_rows together say
 * where every bit lies, and a format's meaning never changes. Never go by a layout's name.
 *
 * The formats below are for a matrix [n, k]. With w = band_rows, panel p holds rows p * w to
 * p * w + w - 1, and the panels follow each other with no gap. The last is filled up with zero bytes.
 * Below, r is a row's number within its panel, and c is a column. A stack of experts has no public format.
 */
#ifndef CKERNEL_LAYOUTS_H
#define CKERNEL_LAYOUTS_H

#include <ckernel/backend.h>

enum {
  /* Known only to the backend that defines the layout. */
  CK_FORMAT_PRIVATE,
  /* No layout: what NULL stands for. */
  CK_FORMAT_ROW_MAJOR,
  /* fp32 and fp16. A panel is k lines of w elements: (r, c) is element c * w + r. */
  CK_FORMAT_PANELS,
  /*
   * bf16, with an even w. A panel is k lines of w / 2 words of 32 bits. Word i of line c has (i, c) in
   * its low half and (w / 2 + i, c) in its high half, so a shift and a mask widen them.
   */
  CK_FORMAT_BF16_PANELS,
  /*
   * q8_0. For each 32 columns a panel has 34 * w bytes: the fp16 d of each row, then 8 lines of 4 * w
   * bytes. Byte 4 * r + i of line j has the code of row r in column 4 * j + i of the 32.
   * A weight is d * (code - 128).
   */
  CK_FORMAT_Q8_0_PANELS,
  /*
   * q4_0. The same in 18 * w bytes, with 4 lines. That byte has the code of column 4 * j + i in its low
   * half, and that of column 16 + 4 * j + i in its high half. A weight is d * (code - 8).
   */
  CK_FORMAT_Q4_0_PANELS
};

/* NULL, which is row-major, also if no other kernel takes the node or if the host is of ABI 1.0. */
static inline const ck_layout* ck_offered_layout(const ck_kernel_plan* plan, uint32_t arg) {
  if (plan->struct_size <= offsetof(ck_kernel_plan, offered_layouts) || !plan->offered_layouts) return NULL;
  return plan->offered_layouts[arg];
}

/* How `layout` arranges `tensor`. It may be a format that is newer than this header. */
static inline uint64_t ck_format_of(const ck_layout* layout, const ck_tensor* tensor) {
  if (!layout) return CK_FORMAT_ROW_MAJOR;
  if (layout->struct_size <= offsetof(ck_layout, format) || !layout->format) return CK_FORMAT_PRIVATE;
  return layout->format(tensor);
}

#endif
