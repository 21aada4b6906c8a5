#include "simd/products/epilogue.hpp"

#include "simd/math.hpp"
#include "simd/products/microkernel.hpp"
#include "simd/sweep.hpp"

namespace ck::simd {
namespace {

void add_bias(float* sums, const ck_tensor* bias, int64_t first, int64_t count) {
  if (bias == nullptr) return;
  const float* values = row(bias) + first;
  sweep(count, [&](auto at) { at.store(sums, at.load(sums) + at.load(values)); });
}

void finish(const Sums<1>& sums, const ck_tensor* bias, int64_t function, const ck_tensor* residual,
            const ck_tensor* out) {
  const float* const values = sums.of[0];
  const float* const shift = bias == nullptr ? nullptr : row(bias) + sums.first;
  float* const to = row(out, sums.row) + sums.first;
  const float* const skip = residual == nullptr ? nullptr : row(residual, sums.row) + sums.first;
  // A store that misses the cache holds up all later ones.
  if (sums.row + tile_rows < out->shape[0]) {
    prefetch(to + tile_rows * columns(out), sums.count);
    if (skip != nullptr) prefetch(skip + tile_rows * columns(out), sums.count);
  }
  with_function(function, [&](auto activate) {
    sweep(sums.count, [&](auto at) {
      const Vec value = activate(shift == nullptr ? at.load(values) : at.load(values) + at.load(shift));
      at.store(to, skip == nullptr ? value : value + at.load(skip));
    });
  });
}

}  // namespace

void finish_linear(const ck_node* node, const Sums<1>& sums) {
  finish(sums, node->args[CK_LINEAR_BIAS], node->attrs[CK_LINEAR_ACTIVATION]->integer,
         node->args[CK_LINEAR_RESIDUAL], node->args[CK_LINEAR_OUT]);
}

void finish_sum(const Sums<1>& sums, const ck_tensor* residual, const ck_tensor* out) {
  finish(sums, nullptr, CK_FUNCTION_NONE, residual, out);
}

void finish_qkv_linear(const ck_node* node, int part, const Sums<1>& sums) {
  finish(sums, node->args[CK_QKV_BQ + part], CK_FUNCTION_NONE, nullptr, node->args[CK_QKV_Q + part]);
}

void finish_gated_linear(const ck_node* node, const Sums<2>& sums) {
  float* const gate = sums.of[0];
  float* const up = sums.of[1];
  add_bias(gate, node->args[CK_GATED_GATE_BIAS], sums.first, sums.count);
  add_bias(up, node->args[CK_GATED_UP_BIAS], sums.first, sums.count);
  float* const to = row(node->args[CK_GATED_OUT], sums.row) + sums.first;
  with_function(node->attrs[CK_GATED_ACTIVATION]->integer, [&](auto activate) {
    sweep(sums.count, [&](auto at) { at.store(to, activate(at.load(gate)) * at.load(up)); });
  });
}

}  // namespace ck::simd
