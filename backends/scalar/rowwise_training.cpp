// Dropout, and the gradients of the ops on parts of a row.
#include "kernels.hpp"
#include "sdk/dropout.hpp"
#include "sums.hpp"

namespace ck::scalar {
namespace {

void run_dropout(const ck_call* call) {
  const auto* args = call->node->args;
  const Dropout masks(call->node, CK_DROPOUT_KEYS, CK_DROPOUT_RATE);
  for (int64_t t = call->begin[0]; t < call->end[0]; ++t) {
    const Mask mask = masks.of_row(t);
    const float* residual = row(args[CK_DROPOUT_RESIDUAL], t);
    for (int64_t e = 0; e < columns(args[CK_DROPOUT_OUT]); ++e) {
      row(args[CK_DROPOUT_OUT], t)[e] =
          row(args[CK_DROPOUT_INPUT], t)[e] * mask.at(e) + (residual == nullptr ? 0 : residual[e]);
    }
  }
}

void run_columns_backward(const ck_call* call) {
  const auto* args = call->node->args;
  const ck_tensor* d_out = args[CK_COLUMNS_BACKWARD_D_OUT];
  const int64_t first = call->node->attrs[CK_COLUMNS_FIRST]->integer;
  for (int64_t t = call->begin[0]; t < call->end[0]; ++t) {
    const float* residual = row(args[CK_COLUMNS_BACKWARD_RESIDUAL], t);
    float* d_input = row(args[CK_COLUMNS_BACKWARD_D_INPUT], t);
    for (int64_t e = 0; e < columns(args[CK_COLUMNS_BACKWARD_D_INPUT]); ++e)
      d_input[e] = residual == nullptr ? 0 : residual[e];
    for (int64_t n = 0; n < columns(d_out); ++n) d_input[first + n] += row(d_out, t)[n];
  }
}

void run_dot_groups(const ck_call* call) {
  const auto* args = call->node->args;
  const int64_t groups = columns(args[CK_BINARY_OUT]);
  const int64_t size = columns(args[CK_BINARY_A]) / groups;
  for (int64_t group = call->begin[0] * groups; group < call->end[0] * groups; ++group) {
    const double sum =
        dot_of(row(args[CK_BINARY_A]) + group * size, row(args[CK_BINARY_B]) + group * size, size);
    row(args[CK_BINARY_OUT])[group] = static_cast<float>(sum);
  }
}

}  // namespace

constinit const ck_kernel dropout =
    describe("dropout", takes<fp32, int32, fp32, fp32>, {.attr_count = 2, .run = run_dropout});
constinit const ck_kernel columns_backward =
    describe("columns_backward", takes<fp32, fp32, fp32>, {.attr_count = 1, .run = run_columns_backward});
constinit const ck_kernel dot_groups =
    describe("dot_groups", takes<fp32, fp32, fp32>, {.run = run_dot_groups});

}  // namespace ck::scalar
