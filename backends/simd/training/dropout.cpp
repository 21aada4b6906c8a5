// Each lane hashes its own column's number, so no mask is ever stored.
#include "simd/kernels.hpp"
#include "simd/training/mask.hpp"

namespace ck::simd {
namespace {

void run_dropout(const ck_call* call) {
  const auto* args = call->node->args;
  const Dropout masks(call->node, CK_DROPOUT_KEYS, CK_DROPOUT_RATE);
  for (int64_t t = call->begin[0]; t < call->end[0]; ++t) {
    const Mask mask = masks.of_row(t);
    const float* input = row(args[CK_DROPOUT_INPUT], t);
    const float* residual = row(args[CK_DROPOUT_RESIDUAL], t);
    float* out = row(args[CK_DROPOUT_OUT], t);
    sweep(columns(args[CK_DROPOUT_OUT]), [&](auto at) {
      at.store(out, fma(at.load(input), mask_from<1>(mask, at.offset),
                        residual == nullptr ? splat(0) : at.load(residual)));
    });
  }
}

}  // namespace

constinit const ck_kernel dropout =
    vector_kernel("dropout", takes<fp32, int32, fp32, fp32>, {.attr_count = 2, .run = run_dropout});

}  // namespace ck::simd
