// What "moe" and its gradient share.
#pragma once

#include <algorithm>
#include <cmath>

#include "kernels.hpp"
#include "sdk/experts.hpp"

namespace ck::scalar {

// Output n of one expert's matrix. `biases` may be absent.
inline double project_by(int64_t expert, const ck_tensor* stack, const ck_tensor* biases, int64_t n,
                         const float* x) {
  double sum = biases == nullptr ? 0 : row(biases, expert)[n];
  for_each_in_row(stack, expert * stack->shape[1] + n, [&](int64_t k, double value) { sum += x[k] * value; });
  return sum;
}

inline double gated_unit(const ck_node* node, double gate, double up) {
  if (const double limit = node->attrs[CK_MOE_LIMIT]->real; limit > 0) {
    gate = std::min(gate, limit);
    up = std::clamp(up, -limit, limit);
  }
  const double alpha = node->attrs[CK_MOE_ALPHA]->real;
  if (alpha != 0) return gate / (1 + std::exp(-alpha * gate)) * (up + 1);
  return activate(node->attrs[CK_MOE_ACTIVATION]->integer, gate) * up;
}

}  // namespace ck::scalar
