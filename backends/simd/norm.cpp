#include <cmath>

#include "simd/kernels.hpp"
#include "simd/sweep.hpp"

namespace ck::simd {
namespace {

// The variance is taken about the mean, in a second pass: models have rows whose mean dwarfs it.
template <bool Centred>
void normalise(const auto* x, const float* gamma, const float* beta, auto* out, int64_t size, float eps) {
  const auto count = static_cast<float>(size);
  Vec mean = splat(0);
  if constexpr (Centred) {
    sweep(size, [&](auto at) { mean = mean + at.load(x); });
    mean = splat(sum_of_lanes(mean) / count);
  }
  const auto centred = [&](auto at) { return Centred ? at.keep(at.load(x) - mean) : at.load(x); };
  Vec squares = splat(0);
  sweep(size, [&](auto at) { squares = fma(centred(at), centred(at), squares); });
  const Vec scale = splat(1 / std::sqrt(sum_of_lanes(squares) / count + eps));
  sweep(size, [&](auto at) {
    const Vec unit = centred(at) * scale;
    at.store(out, Centred ? fma(unit, at.load(gamma), at.load(beta)) : unit * at.load(gamma));
  });
}

template <bool Centred>
void run_norm(const ck_call* call) {
  const auto* args = call->node->args;
  const auto eps = static_cast<float>(call->node->attrs[CK_NORM_EPS]->real);
  const float* beta = Centred ? row(args[CK_NORM_BETA]) : nullptr;
  const int64_t size = columns(args[CK_NORM_GAMMA]);
  const int64_t width = columns(args[CK_NORM_INPUT]);
  with_elements(args[CK_NORM_INPUT], [&](const auto* input) {
    with_elements(args[CK_NORM_OUT], [&](auto* out) {
      for (int64_t start = call->begin[0] * width; start < call->end[0] * width; start += size) {
        normalise<Centred>(input + start, row(args[CK_NORM_GAMMA]), beta, out + start, size, eps);
      }
    });
  });
}

}  // namespace

constinit const ck_kernel rmsnorm = vector_kernel("rmsnorm", takes<fp32 | bf16, fp32 | bf16, fp32>,
                                                  {.attr_count = 1, .run = run_norm<false>});
constinit const ck_kernel layernorm = vector_kernel("layernorm", takes<fp32 | bf16, fp32 | bf16, fp32, fp32>,
                                                    {.attr_count = 1, .run = run_norm<true>});

}  // namespace ck::simd
