// What the linear ops do with their sums, while those are still in cache.
#pragma once

#include "simd/kernels.hpp"

namespace ck::simd {

/// One row of finished sums: `count` columns from `first` on, for each weight. An epilogue may change them.
template <size_t Weights>
struct Sums {
  int64_t row;
  int64_t first;
  int64_t count;
  std::array<float*, Weights> of;
};

void finish_linear(const ck_node* node, const Sums<1>& sums);
/// Only adds `residual`, which may be absent or `out` itself.
void finish_sum(const Sums<1>& sums, const ck_tensor* residual, const ck_tensor* out);
/// `part` is 0 for q, 1 for k and 2 for v.
void finish_qkv_linear(const ck_node* node, int part, const Sums<1>& sums);
/// The gate's sums come first.
void finish_gated_linear(const ck_node* node, const Sums<2>& sums);

}  // namespace ck::simd
