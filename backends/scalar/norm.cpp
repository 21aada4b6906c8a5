#include <cmath>

#include "kernels.hpp"

namespace ck::scalar {
namespace {

void set_element(const ck_tensor* tensor, int64_t index, float value) {
  if (tensor->dtype == CK_BF16) {
    row<uint16_t>(tensor)[index] = ck_fp32_to_bf16(value);
  } else {
    row(tensor)[index] = value;
  }
}

// RMSNorm is LayerNorm with neither the mean nor beta.
template <bool Centred>
void run_norm(const ck_call* call) {
  const auto* args = call->node->args;
  const double eps = call->node->attrs[CK_NORM_EPS]->real;
  const float* gamma = row(args[CK_NORM_GAMMA]);
  const float* beta = Centred ? row(args[CK_NORM_BETA]) : nullptr;
  const int64_t size = columns(args[CK_NORM_GAMMA]);
  const int64_t width = columns(args[CK_NORM_INPUT]);

  for (int64_t start = call->begin[0] * width; start < call->end[0] * width; start += size) {
    const auto x = [&](int64_t i) { return element(args[CK_NORM_INPUT], start + i); };
    double mean = 0;
    for (int64_t i = 0; Centred && i < size; ++i) mean += x(i);
    mean /= static_cast<double>(size);
    double squares = 0;
    for (int64_t i = 0; i < size; ++i) squares += (x(i) - mean) * (x(i) - mean);
    const double scale = 1 / std::sqrt(squares / static_cast<double>(size) + eps);
    for (int64_t i = 0; i < size; ++i) {
      set_element(args[CK_NORM_OUT], start + i,
                  static_cast<float>((x(i) - mean) * scale * gamma[i] + (Centred ? beta[i] : 0)));
    }
  }
}

}  // namespace

constinit const ck_kernel rmsnorm =
    describe("rmsnorm", takes<fp32 | bf16, fp32 | bf16, fp32>, {.attr_count = 1, .run = run_norm<false>});
constinit const ck_kernel layernorm = describe("layernorm", takes<fp32 | bf16, fp32 | bf16, fp32, fp32>,
                                               {.attr_count = 1, .run = run_norm<true>});

}  // namespace ck::scalar
