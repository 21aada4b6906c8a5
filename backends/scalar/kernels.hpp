// The scalar backend: each op as its formula reads, on row-major data, with sums in double precision.
#pragma once

#include <ckernel/training_ops.h>

#include "sdk/kernel.hpp"

namespace ck::scalar {

using namespace sdk;

inline constexpr ck_dtype_set matrices = floats | quantized;

extern const ck_kernel embedding, last_rows, add, mul, activation;
extern const ck_kernel some_columns, add_vector, scaling, mul_groups, position_scale;
extern const ck_kernel rms, rmsnorm, layernorm;
extern const ck_kernel linear, gated_linear, qkv_linear, moe, moe_backward;
extern const ck_kernel rope_table, rope;
extern const ck_kernel stream_norm, mix_streams, add_to_streams, match_streams;
extern const ck_kernel ngram_embedding, indexed_attention, paged_indexed_attention;
extern const ck_kernel encoder_attention, pool, l2_normalize, gain_layernorm;
extern const ck_kernel tensor_op;
extern const ck_kernel attention, paged_attention, shared_attention, paged_shared_attention;
extern const ck_kernel causal_conv, gated_delta, mamba2_scan;
extern const ck_kernel packed_conv, packed_gated_delta, packed_mamba2_scan;
extern const ck_kernel packed_conv_backward, packed_gated_delta_backward, packed_mamba2_scan_backward;
extern const ck_kernel cast, packed_attention, packed_attention_backward, linear_cross_entropy;
extern const ck_kernel linear_input_backward, linear_weight_backward, bias_backward, embedding_backward;
extern const ck_kernel activation_backward, rmsnorm_backward, layernorm_backward;
extern const ck_kernel dropout, rms_backward, columns_backward, dot_groups;
extern const ck_kernel sum_of_squares, adamw;

/// `function` is a CK_FUNCTION choice.
double activate(int64_t function, double x);
double slope(int64_t function, double x);

/// For a tensor of any floating-point dtype.
inline void set_element(const ck_tensor* tensor, int64_t index, float value) {
  if (tensor->dtype == CK_FP32) {
    static_cast<float*>(tensor->data)[index] = value;
  } else {
    static_cast<uint16_t*>(tensor->data)[index] =
        tensor->dtype == CK_BF16 ? ck_fp32_to_bf16(value) : ck_fp32_to_fp16(value);
  }
}

}  // namespace ck::scalar
