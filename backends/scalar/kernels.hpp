// The scalar backend: each op as its formula reads, on row-major data, with sums in double precision.
#pragma once

#include "sdk/kernel.hpp"

namespace ck::scalar {

using namespace sdk;

inline constexpr ck_dtype_set matrices = floats | quantized;

extern const ck_kernel embedding, last_rows, add, mul, activation;
extern const ck_kernel rmsnorm, layernorm;
extern const ck_kernel linear, gated_linear, qkv_linear;
extern const ck_kernel rope_table, rope;
extern const ck_kernel tensor_op;
extern const ck_kernel attention;

/// `function` is a CK_FUNCTION choice.
double activate(int64_t function, double x);

}  // namespace ck::scalar
