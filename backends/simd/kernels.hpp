#pragma once

#include "isa.hpp"
#include "sdk/kernel.hpp"

namespace ck::simd {

using namespace sdk;

/// The kernels that linear_ops.hpp makes of one method of multiplying.
struct LinearKernels {
  ck_kernel linear, gated_linear, qkv_linear;
  constexpr std::array<const ck_kernel*, 3> all() const { return {&linear, &gated_linear, &qkv_linear}; }
};

extern const LinearKernels float_products, quantized_products;
extern const ck_kernel embedding, quantized_embedding, last_rows, add, mul, activation;
extern const ck_kernel rmsnorm, layernorm;
extern const ck_kernel rope_table, rope;
extern const ck_kernel attention;

inline constexpr auto kernels =
    join(float_products.all(), quantized_products.all(),
         std::array{&embedding, &quantized_embedding, &last_rows, &add, &mul, &activation, &rmsnorm,
                    &layernorm, &rope_table, &rope, &attention});

/// sdk::describe, at this backend's priority.
template <size_t Count>
constexpr ck_kernel vector_kernel(const char* op, const std::array<ck_dtype_set, Count>& dtypes,
                                  ck_kernel kernel) {
  kernel.priority = backend_priority;
  return describe(op, dtypes, kernel);
}

}  // namespace ck::simd
