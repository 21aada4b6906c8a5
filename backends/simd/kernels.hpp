#pragma once

#include "isa.hpp"
#include "sdk/kernel.hpp"

namespace ck::simd {

using namespace sdk;

/// The kernels that products/linear_ops.hpp makes of one method of multiplying.
struct LinearKernels {
  ck_kernel linear, gated_linear, qkv_linear;
  constexpr std::array<const ck_kernel*, 3> all() const { return {&linear, &gated_linear, &qkv_linear}; }
};

/// Those that training/products.hpp makes of one.
struct TrainingProducts {
  ck_kernel linear, input_backward, weight_backward, cross_entropy;
  constexpr std::array<const ck_kernel*, 4> all() const {
    return {&linear, &input_backward, &weight_backward, &cross_entropy};
  }
};

extern const TrainingProducts training_products;
extern const ck_kernel cast, packed_attention, packed_attention_backward, bias_backward, embedding_backward,
    activation_backward, rmsnorm_backward, layernorm_backward, sum_of_squares, adamw;
extern const ck_kernel dropout, rms_backward, columns_backward, dot_groups;
/// Each instruction set defines these, over an integer dot product that all of its CPUs have.
extern const LinearKernels quantized_products;
extern const ck_kernel moe;

extern const LinearKernels float_products;
extern const ck_kernel embedding, quantized_embedding, last_rows, add, mul, activation;
extern const ck_kernel some_columns, add_vector, scaling, mul_groups, position_scale;
extern const ck_kernel rms, rmsnorm, layernorm;
extern const ck_kernel rope_table, rope;
extern const ck_kernel attention, paged_attention, shared_attention, paged_shared_attention;
extern const ck_kernel causal_conv, gated_delta, mamba2_scan;
extern const ck_kernel packed_conv, packed_gated_delta, packed_mamba2_scan;
extern const ck_kernel packed_conv_backward, packed_gated_delta_backward, packed_mamba2_scan_backward;
extern const ck_kernel packing_moe, moe_backward;
extern const ck_kernel stream_norm, mix_streams, add_to_streams, match_streams;
extern const ck_kernel ngram_embedding, indexed_attention, paged_indexed_attention;
extern const ck_kernel encoder_attention, pool, l2_normalize, gain_layernorm;
extern const ck_kernel tensor_op;

/// Of two kernels for an op, the first is asked first.
inline constexpr auto kernels =
    join(float_products.all(), quantized_products.all(),
         std::array{&embedding, &quantized_embedding, &last_rows, &add, &mul, &activation, &rmsnorm,
                    &layernorm, &rope_table, &rope, &attention, &paged_attention, &moe, &tensor_op},
         std::array{&some_columns, &add_vector, &scaling, &mul_groups, &position_scale, &rms,
                    &shared_attention, &paged_shared_attention},
         std::array{&causal_conv, &gated_delta, &mamba2_scan, &packed_conv, &packed_gated_delta,
                    &packed_mamba2_scan, &packed_conv_backward, &packed_gated_delta_backward,
                    &packed_mamba2_scan_backward},
         std::array{&packing_moe, &moe_backward},
         std::array{&stream_norm, &mix_streams, &add_to_streams, &match_streams},
         std::array{&encoder_attention, &pool, &l2_normalize, &gain_layernorm},
         std::array{&ngram_embedding, &indexed_attention, &paged_indexed_attention}, training_products.all(),
         std::array{&dropout, &rms_backward, &columns_backward, &dot_groups},
         std::array{&cast, &packed_attention, &packed_attention_backward, &bias_backward, &embedding_backward,
                    &activation_backward, &rmsnorm_backward, &layernorm_backward, &sum_of_squares, &adamw});

/// sdk::describe, at this backend's priority.
template <size_t Count>
constexpr ck_kernel vector_kernel(const char* op, const std::array<ck_dtype_set, Count>& dtypes,
                                  ck_kernel kernel) {
  kernel.priority = backend_priority;
  return describe(op, dtypes, kernel);
}

}  // namespace ck::simd
