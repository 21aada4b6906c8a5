// The gradients of the products, the embedding and the activations.
#include <cmath>
#include <numbers>

#include "kernels.hpp"
#include "sums.hpp"

namespace ck::scalar {
namespace {

const char* plan_input_backward(const ck_host* /*host*/, const ck_node* node, ck_kernel_plan* plan) {
  plan->tiles[1] = node->loops[1];
  plan->workspace_bytes = node->loops[1] * sizeof(double);
  return nullptr;
}

void run_input_backward(const ck_call* call) {
  const auto* args = call->node->args;
  const ck_tensor* weight = args[CK_INPUT_BACKWARD_WEIGHT];
  for (int64_t t = call->begin[0]; t < call->end[0]; ++t) {
    const float* d_out = row(args[CK_INPUT_BACKWARD_D_OUT], t);
    const RowSum sum(call->workspace, columns(weight));
    if (const float* residual = row(args[CK_INPUT_BACKWARD_RESIDUAL], t)) sum.add(1, residual);
    for (int64_t n = 0; n < weight->shape[0]; ++n) sum.add(d_out[n], weight, n);
    sum.store(row(args[CK_INPUT_BACKWARD_D_INPUT], t));
  }
}

// Adds to `total` the sum over t of d_out[t,n] * factor(t).
void add_column(float& total, const ck_tensor* d_out, int64_t n, const auto& factor) {
  double sum = total;
  for (int64_t t = 0; t < d_out->shape[0]; ++t) sum += static_cast<double>(row(d_out, t)[n]) * factor(t);
  total = static_cast<float>(sum);
}

void run_weight_backward(const ck_call* call) {
  const auto* args = call->node->args;
  const ck_tensor* input = args[CK_WEIGHT_BACKWARD_INPUT];
  for (int64_t n = call->begin[0]; n < call->end[0]; ++n) {
    for (int64_t k = call->begin[1]; k < call->end[1]; ++k) {
      add_column(row(args[CK_WEIGHT_BACKWARD_D_WEIGHT], n)[k], args[CK_WEIGHT_BACKWARD_D_OUT], n,
                 [&](int64_t t) { return element(input, t * columns(input) + k); });
    }
  }
}

void run_bias_backward(const ck_call* call) {
  const auto* args = call->node->args;
  for (int64_t n = call->begin[0]; n < call->end[0]; ++n) {
    add_column(row(args[CK_BIAS_BACKWARD_D_BIAS])[n], args[CK_BIAS_BACKWARD_D_OUT], n,
               [](int64_t /*t*/) { return 1; });
  }
}

void run_embedding_backward(const ck_call* call) {
  const auto* args = call->node->args;
  const ck_tensor* d_out = args[CK_EMBEDDING_BACKWARD_D_OUT];
  const auto* ids = row<const int32_t>(args[CK_EMBEDDING_BACKWARD_IDS]);
  for (int64_t t = 0; t < d_out->shape[0]; ++t) {
    if (ids[t] == call->node->attrs[CK_EMBEDDING_BACKWARD_PADDING_ID]->integer) continue;
    float* d_entry = row(args[CK_EMBEDDING_BACKWARD_D_TABLE], ids[t]);
    for (int64_t e = call->begin[0]; e < call->end[0]; ++e) d_entry[e] += row(d_out, t)[e];
  }
}

void run_activation_backward(const ck_call* call) {
  const auto* args = call->node->args;
  const int64_t function = call->node->attrs[CK_ACTIVATION_FUNCTION]->integer;
  const float* d_out = row(args[CK_ACTIVATION_BACKWARD_D_OUT]);
  const float* input = row(args[CK_ACTIVATION_BACKWARD_INPUT]);
  const float* factor = row(args[CK_ACTIVATION_BACKWARD_FACTOR]);
  float* d_input = row(args[CK_ACTIVATION_BACKWARD_D_INPUT]);
  float* d_factor = row(args[CK_ACTIVATION_BACKWARD_D_FACTOR]);
  const int64_t width = columns(args[CK_ACTIVATION_BACKWARD_INPUT]);
  for (int64_t i = call->begin[0] * width; i < call->end[0] * width; ++i) {
    d_input[i] =
        static_cast<float>(d_out[i] * slope(function, input[i]) * (factor == nullptr ? 1 : factor[i]));
    if (d_factor != nullptr) d_factor[i] = static_cast<float>(d_out[i] * activate(function, input[i]));
  }
}

}  // namespace

double slope(int64_t function, double x) {
  using namespace std::numbers;
  switch (function) {
    case CK_FUNCTION_SILU: {
      const double sigmoid = 1 / (1 + std::exp(-x));
      return sigmoid * (1 + x * (1 - sigmoid));
    }
    case CK_FUNCTION_GELU:
      return std::erfc(-x / sqrt2) / 2 + x * std::exp(-x * x / 2) * inv_sqrtpi / sqrt2;
    case CK_FUNCTION_GELU_TANH: {
      const double root = sqrt2 * inv_sqrtpi;
      const double tanh = std::tanh(root * (x + 0.044715 * x * x * x));
      return (1 + tanh + x * (1 - tanh * tanh) * root * (1 + 3 * 0.044715 * x * x)) / 2;
    }
    case CK_FUNCTION_RELU:
      return x > 0 ? 1 : 0;
    case CK_FUNCTION_SIGMOID:
      return activate(function, x) * activate(function, -x);
    default:
      return 1;
  }
}

constinit const ck_kernel linear_input_backward =
    describe("linear_input_backward", takes<fp32, matrices, fp32, fp32>,
             {.plan = plan_input_backward, .run = run_input_backward});
constinit const ck_kernel linear_weight_backward =
    describe("linear_weight_backward", takes<fp32, fp32 | bf16, fp32>, {.run = run_weight_backward});
constinit const ck_kernel bias_backward =
    describe("bias_backward", takes<fp32, fp32>, {.run = run_bias_backward});
constinit const ck_kernel embedding_backward = describe("embedding_backward", takes<fp32, int32, fp32>,
                                                        {.attr_count = 1, .run = run_embedding_backward});
constinit const ck_kernel activation_backward =
    describe("activation_backward", takes<fp32, fp32, fp32, fp32, fp32>,
             {.attr_count = 1, .plan = check_function, .run = run_activation_backward});

}  // namespace ck::scalar
