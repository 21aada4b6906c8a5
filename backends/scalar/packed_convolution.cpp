// The convolution of training, and its gradients.
#include "kernels.hpp"
#include "sdk/packed_recurrent.hpp"

namespace ck::scalar {
namespace {

struct Channel {
  const PackedConv& conv;
  int64_t c;

  /// 1 for an absent argument.
  double at(int arg, int64_t t) const { return conv.args[arg] == nullptr ? 1 : row(conv.args[arg], t)[c]; }
  void set(int arg, int64_t t, double value) const {
    if (conv.args[arg] != nullptr) row(conv.args[arg], t)[c] = static_cast<float>(value);
  }
  double weight(int64_t tap) const { return row(conv.args[CK_PACKED_CONV_WEIGHT], c)[tap]; }
  double x(int64_t t) const { return at(CK_RECURRENT_INPUT, t) * at(CK_PACKED_CONV_BEFORE, t); }
  double convolved(int64_t t) const {
    double sum = conv.args[CK_PACKED_CONV_BIAS] == nullptr ? 0 : at(CK_PACKED_CONV_BIAS, 0);
    for (int64_t k = conv.first_tap(t); k < conv.taps; ++k) sum += weight(k) * x(t - conv.age(k));
    return sum;
  }
};

void run_packed_conv(const ck_call* call) {
  const PackedConv conv(call->node);
  for (int64_t t = call->begin[0]; t < call->end[0]; ++t) {
    for (Channel channel{conv, call->begin[1]}; channel.c < call->end[1]; ++channel.c) {
      channel.set(CK_RECURRENT_OUT, t,
                  activate(conv.function, channel.convolved(t)) * channel.at(CK_PACKED_CONV_AFTER, t));
    }
  }
}

const char* plan_conv_backward(const ck_host* host, const ck_node* node, ck_kernel_plan* plan) {
  const PackedConv conv(node);
  plan->workspace_bytes = (conv.rows + conv.taps) * sizeof(double);
  return check_function(host, node, plan);
}

void run_conv_backward(const ck_call* call) {
  const PackedConv conv(call->node);
  auto* const d_x = static_cast<double*>(call->workspace);
  double* const d_weight = d_x + conv.rows;
  for (Channel channel{conv, call->begin[0]}; channel.c < call->end[0]; ++channel.c) {
    std::fill_n(d_x, conv.rows + conv.taps, 0);
    double d_bias = channel.at(CK_CONV_BACKWARD_D_BIAS, 0);
    for (int64_t t = conv.rows; t-- > 0;) {
      const double sum = channel.convolved(t);
      const double d_out = channel.at(CK_RECURRENT_D_OUT, t);
      const double d_sum = d_out * channel.at(CK_PACKED_CONV_AFTER, t) * slope(conv.function, sum);
      for (int64_t k = conv.first_tap(t); k < conv.taps; ++k) {
        d_x[t - conv.age(k)] += d_sum * channel.weight(k);
        d_weight[k] += d_sum * channel.x(t - conv.age(k));
      }
      d_bias += d_sum;
      channel.set(CK_CONV_BACKWARD_D_AFTER, t, d_out * activate(conv.function, sum));
      channel.set(CK_CONV_BACKWARD_D_INPUT, t, d_x[t] * channel.at(CK_PACKED_CONV_BEFORE, t));
      channel.set(CK_CONV_BACKWARD_D_BEFORE, t, d_x[t] * channel.at(CK_RECURRENT_INPUT, t));
    }
    channel.set(CK_CONV_BACKWARD_D_BIAS, 0, d_bias);
    if (float* sums = row(conv.args[CK_CONV_BACKWARD_D_WEIGHT], channel.c)) {
      for (int64_t k = 0; k < conv.taps; ++k) sums[k] = static_cast<float>(sums[k] + d_weight[k]);
    }
  }
}

}  // namespace

constinit const ck_kernel packed_conv = describe(
    "packed_conv", takes_packed_recurrent, {.attr_count = 2, .plan = check_function, .run = run_packed_conv});
constinit const ck_kernel packed_conv_backward =
    describe("packed_conv_backward", takes_conv_backward,
             {.attr_count = 2, .plan = plan_conv_backward, .run = run_conv_backward});

}  // namespace ck::scalar
