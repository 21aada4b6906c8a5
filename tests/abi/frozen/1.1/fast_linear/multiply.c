/*
 * The product. A panel holds w rows of the weight, which are w columns of the output, as k lines of w
 * elements. A strip takes one vector from each half of a line, so a panel has w / STRIP strips.
 *
 *   for each tile of the call's rows      6 rows of the input stay in L1
 *     for each of the call's strips       their weights stay in L2
 *       for each k                        12 vectors of sums stay in registers
 *
 * Each sum is one chain of multiply-adds in the order of k. So its bits depend on neither the cut of the
 * loops nor the number of rows.
 */
#include <string.h>

#include "linear.h"

#if defined(__x86_64__)
#include <immintrin.h>
#define MULTIPLY_ADD(a, b, sum) _mm256_fmadd_ps(a, b, sum)
#elif defined(__aarch64__)
#include <arm_neon.h>
#define MULTIPLY_ADD(a, b, sum) vfmaq_f32(sum, a, b)
#else
#define MULTIPLY_ADD(a, b, sum) ((a) * (b) + (sum))
#endif

/* With constant arguments, each call becomes a loop of its own whose sums are all in registers. */
#define INLINE static inline __attribute__((always_inline))
/* One row has too few sums to keep the CPU busy, so it takes several strips at once. */
#define STRIPS_FOR_ONE_ROW 4

typedef float floats __attribute__((vector_size(4 * LANES)));
typedef uint32_t words __attribute__((vector_size(4 * LANES)));

INLINE floats load(const void* from) {
  floats values;
  memcpy(&values, from, sizeof values);
  return values;
}

/* The strip's two vectors in one line, whose halves are `half` elements long. */
INLINE void load_line(ck_dtype dtype, const char* line, int64_t half, floats* low, floats* high) {
  if (dtype == CK_FP32) {
    *low = load(line);
    *high = load(line + half * 4);
  } else {
    const words pairs = (words)load(line);
    *low = (floats)(pairs << 16);
    *high = (floats)(pairs & 0xFFFF0000U);
  }
}

/* Adds the bias and the residual, and drops the columns that only fill up the last panel. */
static void finish(const ck_node* node, int64_t row, int64_t column, floats sums) {
  const ck_tensor* bias = node->args[CK_LINEAR_BIAS];
  const ck_tensor* residual = node->args[CK_LINEAR_RESIDUAL];
  float* out = node->args[CK_LINEAR_OUT]->data;
  const int64_t at = row * node->loops[1] + column;
  if (column + LANES <= node->loops[1]) {
    if (bias) sums += load((const float*)bias->data + column);
    if (residual) sums += load((const float*)residual->data + at);
    memcpy(out + at, &sums, sizeof sums);
    return;
  }
  for (int64_t i = 0; column + i < node->loops[1]; ++i) {
    out[at + i] = sums[i];
    if (bias) out[at + i] += ((const float*)bias->data)[column + i];
    if (residual) out[at + i] += ((const float*)residual->data)[at + i];
  }
}

INLINE void multiply_tile(const ck_call* call, ck_dtype dtype, int64_t row, int rows, int64_t strip,
                          int strips) {
  const ck_tensor* weight = call->node->args[CK_LINEAR_WEIGHT];
  const int64_t depth = weight->shape[1];
  const int64_t width = call->params[PARAM_PANEL_WIDTH];
  const int64_t line_bytes = width * element_bytes(weight);
  const float* input = (const float*)call->node->args[CK_LINEAR_INPUT]->data + row * depth;

  const char* lines[STRIPS_FOR_ONE_ROW];
  int64_t columns[STRIPS_FOR_ONE_ROW];
#pragma GCC unroll 4
  for (int s = 0; s < strips; ++s) {
    const int64_t panel = (strip + s) * STRIP / width;
    const int64_t lane = (strip + s) * STRIP % width / 2;
    lines[s] = (const char*)weight->data + panel * depth * line_bytes + lane * 4;
    columns[s] = panel * width + lane;
  }

  floats sums[TILE_ROWS][STRIPS_FOR_ONE_ROW][2] = {{{{0}}}};
#pragma GCC unroll 4
  for (int64_t k = 0; k < depth; ++k) {
#pragma GCC unroll 4
    for (int s = 0; s < strips; ++s) {
      floats low, high;
      load_line(dtype, lines[s] + k * line_bytes, width / 2, &low, &high);
#pragma GCC unroll 6
      for (int r = 0; r < rows; ++r) {
        const floats x = input[r * depth + k] - (floats){0}; /* The same in every lane. */
        sums[r][s][0] = MULTIPLY_ADD(x, low, sums[r][s][0]);
        sums[r][s][1] = MULTIPLY_ADD(x, high, sums[r][s][1]);
      }
    }
  }

#pragma GCC unroll 6
  for (int i = 0; i < rows * strips; ++i) {
    const int r = i / strips, s = i % strips;
    finish(call->node, row + r, columns[s], sums[r][s][0]);
    finish(call->node, row + r, columns[s] + width / 2, sums[r][s][1]);
  }
}

INLINE void multiply_rows(const ck_call* call, ck_dtype dtype, int64_t row, int rows) {
  const int64_t width = call->params[PARAM_PANEL_WIDTH];
  const int64_t end = (call->end[1] + width - 1) / width * width / STRIP;
  int64_t strip = call->begin[1] / STRIP;
  for (; rows == 1 && strip + STRIPS_FOR_ONE_ROW <= end; strip += STRIPS_FOR_ONE_ROW)
    multiply_tile(call, dtype, row, 1, strip, STRIPS_FOR_ONE_ROW);
  for (; strip < end; ++strip) multiply_tile(call, dtype, row, rows, strip, 1);
}

INLINE void multiply(const ck_call* call, ck_dtype dtype) {
  int64_t row = call->begin[0];
  for (; row + TILE_ROWS <= call->end[0]; row += TILE_ROWS) multiply_rows(call, dtype, row, TILE_ROWS);
  for (; row + 3 <= call->end[0]; row += 3) multiply_rows(call, dtype, row, 3);
  for (; row < call->end[0]; ++row) multiply_rows(call, dtype, row, 1);
}

void run_linear(const ck_call* call) {
  if (call->node->args[CK_LINEAR_WEIGHT]->dtype == CK_FP32) {
    multiply(call, CK_FP32);
  } else {
    multiply(call, CK_BF16);
  }
}
