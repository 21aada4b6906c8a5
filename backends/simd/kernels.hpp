#pragma once

#include "isa.hpp"
#include "sdk/kernel.hpp"

namespace ck::simd {

using namespace sdk;

extern const ck_kernel embedding, last_rows, add, mul, activation;
extern const ck_kernel rmsnorm, layernorm;
extern const ck_kernel linear, gated_linear, qkv_linear;
extern const ck_kernel rope_table, rope;
extern const ck_kernel attention;

inline constexpr std::array kernels{&embedding,  &last_rows, &add,      &mul,          &activation,
                                    &rmsnorm,    &layernorm, &linear,   &gated_linear, &qkv_linear,
                                    &rope_table, &rope,      &attention};

/// sdk::describe, at this backend's priority.
template <size_t Count>
constexpr ck_kernel vector_kernel(const char* op, const std::array<ck_dtype_set, Count>& dtypes,
                                  ck_kernel kernel) {
  kernel.priority = backend_priority;
  return describe(op, dtypes, kernel);
}

}  // namespace ck::simd
