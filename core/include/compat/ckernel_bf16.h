/*
 * The bf16 functions of C-Kernel-Engine, as libckernel_compat provides them.
 *
 * A uint16_t is a bf16, arrays are row-major, and `?` marks a pointer that may be NULL. If any other
 * is NULL, or a size is below 1, the call does nothing. A call that cannot be done, as when there is
 * no backend, writes the cause to standard error. Any number of threads may call at once.
 */
#ifndef CKERNEL_BF16_H
#define CKERNEL_BF16_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* NOLINTBEGIN(readability-identifier-naming): the names are C-Kernel-Engine's. */

/* C[M,N] = A[M,K] * transpose(B[N,K]) + bias?[N]. */
void gemm_bf16_fp32out(const uint16_t* A, const uint16_t* B, const float* bias, float* C, int M, int N,
                       int K);

/*
 * output = (input - mean) * rstd * gamma? + beta?, over the first d_model columns of each row of
 * aligned_embed_dim. The other columns become zero. Each cache? gets one value for each row.
 * The two scratch arrays are as large as the input, and are left holding the input and the output as fp32.
 */
void layernorm_forward_rolled_slice_bf16(const uint16_t* __restrict input_slice_base,
                                         const float* __restrict gamma, const float* __restrict beta,
                                         uint16_t* __restrict output_slice_base,
                                         float* __restrict mean_cache_slice,
                                         float* __restrict rstd_cache_slice, int num_tokens_in_slice,
                                         int d_model, int aligned_embed_dim, float eps, float* scratch_input,
                                         float* scratch_output);

/* The same for rows of d_model columns. */
void layernorm_forward_unrolled_slice_bf16(const uint16_t* __restrict input_slice_base,
                                           const float* __restrict gamma, const float* __restrict beta,
                                           uint16_t* __restrict output_slice_base,
                                           float* __restrict mean_cache_slice,
                                           float* __restrict rstd_cache_slice, int num_tokens_in_slice,
                                           int d_model, float eps, float* scratch_input,
                                           float* scratch_output);

/*
 * The gradients, from the given mean and rstd. It overwrites d_input?, with zeros in the padding, and
 * adds to d_gamma? and d_beta?. Each scratch array is left holding its namesake as fp32.
 */
void layernorm_backward_kernel_bf16(const uint16_t* d_output, const uint16_t* input, const float* gamma,
                                    const float* mean, const float* rstd, uint16_t* d_input, float* d_gamma,
                                    float* d_beta, int tokens, int d_model, int aligned_embed_dim,
                                    float* scratch_d_output, float* scratch_input, float* scratch_d_input);

/*
 * With D = aligned_dim, and the tanh form of GELU:
 *   fc1_output[T,4D] = GELU(input[T,D] * transpose(W_fc1[4D,D]) + b_fc1[4D])
 *   output[T,D] = scratch_fc1_bf16 * transpose(W_fc2[D,4D]) + b_fc2[D]
 * scratch_fc1_bf16 is fc1_output rounded, and the other two are left holding the biases as fp32.
 * num_threads is the most to use, or 0 for the default. It does not change the results.
 */
void mlp_token_parallel_bf16(const uint16_t* input, const uint16_t* W_fc1, const uint16_t* b_fc1,
                             const uint16_t* W_fc2, const uint16_t* b_fc2, float* fc1_output, float* output,
                             int T, int aligned_dim, int num_threads, float* scratch_bias1_f,
                             float* scratch_bias2_f, uint16_t* scratch_fc1_bf16);

/* The same. It also leaves the input as fp32 in scratch_input_f[T,D]. */
void mlp_token_parallel_bf16_fp32act(const uint16_t* input, const uint16_t* W_fc1, const uint16_t* b_fc1,
                                     const uint16_t* W_fc2, const uint16_t* b_fc2, float* fc1_output,
                                     float* output, int T, int aligned_dim, int num_threads,
                                     float* scratch_input_f, float* scratch_bias1_f, float* scratch_bias2_f,
                                     uint16_t* scratch_fc1_bf16);

/*
 * Overwrites the five gradients?, which pass straight through the rounding. The scratch arrays are [T,4D],
 * and are left holding GELU's argument, its rounded value, and the gradient of its argument.
 */
void mlp_token_parallel_bf16_backward_mixed(const uint16_t* input, const uint16_t* W_fc1,
                                            const uint16_t* b_fc1, const uint16_t* W_fc2,
                                            const uint16_t* d_output, float* d_input, float* d_W_fc1,
                                            float* d_b_fc1, float* d_W_fc2, float* d_b_fc2, int T,
                                            int aligned_dim, int num_threads, float* scratch_fc1_pre,
                                            uint16_t* scratch_fc1_act_bf16, float* scratch_d_fc1);

/* NOLINTEND(readability-identifier-naming) */

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
