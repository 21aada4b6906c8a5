#include "simd/rowwise/norm.hpp"

#include "simd/kernels.hpp"

namespace ck::simd {
namespace {

template <bool Centred, bool Shifted>
void normalise(const auto* x, const float* gamma, const float* beta, auto* out, int64_t size, float eps) {
  const Moments<Centred> moments(x, size, eps);
  sweep(size, [&](auto at) {
    const Vec unit = moments.unit(at, x);
    at.store(out, Shifted ? fma(unit, at.load(gamma), at.load(beta)) : unit * at.load(gamma));
  });
}

template <bool Centred, bool Shifted = Centred>
void run_norm(const ck_call* call) {
  const auto* args = call->node->args;
  const auto eps = static_cast<float>(call->node->attrs[CK_NORM_EPS]->real);
  const float* beta = Shifted ? row(args[CK_NORM_BETA]) : nullptr;
  const int64_t size = columns(args[CK_NORM_GAMMA]);
  const int64_t width = columns(args[CK_NORM_INPUT]);
  with_elements(args[CK_NORM_INPUT], [&](const auto* input) {
    with_elements(args[CK_NORM_OUT], [&](auto* out) {
      for (int64_t start = call->begin[0] * width; start < call->end[0] * width; start += size) {
        normalise<Centred, Shifted>(input + start, row(args[CK_NORM_GAMMA]), beta, out + start, size, eps);
      }
    });
  });
}

void run_rms(const ck_call* call) {
  const auto* args = call->node->args;
  const auto eps = static_cast<float>(call->node->attrs[CK_NORM_EPS]->real);
  const int64_t width = columns(args[CK_NORM_INPUT]);
  const int64_t given = call->node->attrs[CK_RMS_WIDTH]->integer;
  const int64_t size = given == 0 ? width : given;
  for (int64_t start = call->begin[0] * width; start < call->end[0] * width; start += size) {
    const float* x = row(args[CK_NORM_INPUT]) + start;
    float* out = row(args[CK_NORM_OUT]) + start;
    const Moments<false> moments(x, size, eps);
    sweep(size, [&](auto at) { at.store(out, moments.unit(at, x)); });
  }
}

void run_l2_normalize(const ck_call* call) {
  const auto* args = call->node->args;
  const auto eps = static_cast<float>(call->node->attrs[CK_NORM_EPS]->real);
  const int64_t width = columns(args[CK_NORM_INPUT]);
  for (int64_t t = call->begin[0]; t < call->end[0]; ++t) {
    const float* x = row(args[CK_NORM_INPUT], t);
    float* out = row(args[CK_NORM_OUT], t);
    Vec squares = splat(0);
    sweep(width, [&](auto at) { squares = fma(at.load(x), at.load(x), squares); });
    const Vec length = splat(std::max(std::sqrt(sum_of_lanes(squares)), eps));
    sweep(width, [&](auto at) { at.store(out, at.load(x) / length); });
  }
}

}  // namespace

constinit const ck_kernel rms = vector_kernel(
    "rms", takes<fp32, fp32>, {.attr_count = 2, .run = run_rms, .flags = CK_KERNEL_BATCH_INVARIANT});
constinit const ck_kernel gain_layernorm =
    vector_kernel("gain_layernorm", takes<fp32, fp32, fp32>,
                  {.attr_count = 1, .run = run_norm<true, false>, .flags = CK_KERNEL_BATCH_INVARIANT});
constinit const ck_kernel l2_normalize =
    vector_kernel("l2_normalize", takes<fp32, fp32>,
                  {.attr_count = 1, .run = run_l2_normalize, .flags = CK_KERNEL_BATCH_INVARIANT});
constinit const ck_kernel rmsnorm =
    vector_kernel("rmsnorm", takes<fp32 | bf16, fp32 | bf16, fp32>,
                  {.attr_count = 1, .run = run_norm<false>, .flags = CK_KERNEL_BATCH_INVARIANT});
constinit const ck_kernel layernorm =
    vector_kernel("layernorm", takes<fp32 | bf16, fp32 | bf16, fp32, fp32>,
                  {.attr_count = 1, .run = run_norm<true>, .flags = CK_KERNEL_BATCH_INVARIANT});

}  // namespace ck::simd
