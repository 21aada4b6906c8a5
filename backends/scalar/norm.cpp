#include <cmath>

#include "kernels.hpp"

namespace ck::scalar {
namespace {

// RMSNorm is LayerNorm with neither the mean nor beta.
template <bool Centred>
void run_norm(const ck_call* call) {
  const auto* args = call->node->args;
  const double eps = call->node->attrs[CK_NORM_EPS]->real;
  const float* gamma = row(args[CK_NORM_GAMMA]);
  const float* beta = Centred ? row(args[CK_NORM_BETA]) : nullptr;
  const int64_t size = columns(args[CK_NORM_GAMMA]);
  const float* const end = row(args[CK_NORM_INPUT], call->end[0]);

  float* out = row(args[CK_NORM_OUT], call->begin[0]);
  for (const float* x = row(args[CK_NORM_INPUT], call->begin[0]); x != end; x += size, out += size) {
    double mean = 0;
    for (int64_t i = 0; Centred && i < size; ++i) mean += x[i];
    mean /= static_cast<double>(size);
    double squares = 0;
    for (int64_t i = 0; i < size; ++i) squares += (x[i] - mean) * (x[i] - mean);
    const double scale = 1 / std::sqrt(squares / static_cast<double>(size) + eps);
    for (int64_t i = 0; i < size; ++i) {
      out[i] = static_cast<float>((x[i] - mean) * scale * gamma[i] + (Centred ? beta[i] : 0));
    }
  }
}

}  // namespace

constinit const ck_kernel rmsnorm =
    describe("rmsnorm", takes<fp32, fp32, fp32>, {.attr_count = 1, .run = run_norm<false>});
constinit const ck_kernel layernorm =
    describe("layernorm", takes<fp32, fp32, fp32, fp32>, {.attr_count = 1, .run = run_norm<true>});

}  // namespace ck::scalar
