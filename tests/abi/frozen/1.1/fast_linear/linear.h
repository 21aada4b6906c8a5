/* A fast "linear" for fp32 and bf16 weights. The manual's guide "Write a fast kernel" goes through it. */
#ifndef FAST_LINEAR_H
#define FAST_LINEAR_H

#include <ckernel/backend.h>
#include <ckernel/layouts.h>
#include <ckernel/ops.h>

/* The floats in a vector. */
#ifdef __x86_64__
#define LANES 8
#else
#define LANES 4
#endif

/* A tile of sums is so many rows of one strip, which is two vectors of outputs. */
#define TILE_ROWS 6
#define STRIP (2 * LANES)

/* What `plan` tells `run`: how many of the weight's rows a panel has. */
enum { PARAM_PANEL_WIDTH };

static inline int64_t element_bytes(const ck_tensor* weight) { return weight->dtype == CK_FP32 ? 4 : 2; }

extern const ck_layout own_panels;

const char* plan_linear(const ck_host* host, const ck_node* node, ck_kernel_plan* plan);
void run_linear(const ck_call* call);

#endif
