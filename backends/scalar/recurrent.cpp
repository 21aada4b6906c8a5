#include "sdk/recurrent.hpp"

#include <cmath>
#include <numeric>

#include "kernels.hpp"

namespace ck::scalar {
namespace {

/// A column of a row-major matrix in the state.
struct StateColumn {
  float* top;
  int64_t stride;
  int64_t size;

  float& operator[](int64_t i) const { return top[i * stride]; }
  void clear() const {
    for (int64_t i = 0; i < size; ++i) (*this)[i] = 0;
  }
  double dot(const float* vector) const {
    double sum = 0;
    for (int64_t i = 0; i < size; ++i) sum += double{(*this)[i]} * vector[i];
    return sum;
  }
  void decay_and_add(double decay, const float* vector, double factor) const {
    for (int64_t i = 0; i < size; ++i)
      (*this)[i] = static_cast<float>(decay * (*this)[i] + vector[i] * factor);
  }
};

void run_causal_conv(const ck_call* call) {
  const auto* args = call->node->args;
  const SequenceRows step(call->node);
  const ck_tensor* state = args[CK_RECURRENT_STATE];
  const int64_t kept = state->shape[1];
  const int64_t taps = columns(args[CK_CONV_WEIGHT]);
  const int64_t dilation = call->node->attrs[CK_CONV_DILATION]->integer;
  for (int64_t t = 0; t < step.rows; ++t) {
    for (int64_t c = call->begin[0]; c < call->end[0]; ++c) {
      const auto factor = [&](int arg) { return args[arg] == nullptr ? 1 : row(args[arg], t)[c]; };
      const StateColumn past{row(state, step.slot(t) * kept) + c, columns(state), kept};
      if (step.starts_afresh(t)) past.clear();
      const float x = row(args[CK_RECURRENT_INPUT], t)[c] * factor(CK_CONV_BEFORE);
      double sum = args[CK_CONV_BIAS] == nullptr ? 0 : row(args[CK_CONV_BIAS])[c];
      for (int64_t k = 0; k < taps; ++k) {
        const int64_t age = (taps - 1 - k) * dilation;
        sum += double{row(args[CK_CONV_WEIGHT], c)[k]} * (age == 0 ? x : past[kept - age]);
      }
      row(args[CK_RECURRENT_OUT], t)[c] = static_cast<float>(
          activate(call->node->attrs[CK_CONV_ACTIVATION]->integer, sum) * factor(CK_CONV_AFTER));
      for (int64_t i = 0; i < kept; ++i) past[i] = i + 1 < kept ? past[i + 1] : x;
    }
  }
}

/// `prepare(t, head)` returns what takes a column of that head's state, and its value, to its output.
void scan_columns(const ck_call* call, const auto& scan, const auto& prepare) {
  const ck_tensor* state = call->node->args[CK_RECURRENT_STATE];
  for (int64_t t = 0; t < scan.rows; ++t) {
    for (int64_t w = call->begin[0]; w < call->end[0];) {
      const int64_t head = w / scan.width;
      const auto advance = prepare(t, head);
      float* matrix = row(state, (scan.slot(t) * scan.heads + head) * scan.depth);
      for (int64_t e = w % scan.width; e < scan.width && w < call->end[0]; ++e, ++w) {
        const StateColumn column{matrix + e, scan.width, scan.depth};
        if (scan.starts_afresh(t)) column.clear();
        row(call->node->args[CK_RECURRENT_OUT], t)[w] =
            static_cast<float>(advance(column, scan.value(t, head)[e]));
      }
    }
  }
}

void run_gated_delta(const ck_call* call) {
  const DeltaScan scan(call->node);
  const auto length_of = [&](const float* vector) {
    const auto add_square = [](double sum, double x) { return sum + x * x; };
    return std::sqrt(std::accumulate(vector, vector + scan.depth, scan.eps(), add_square));
  };
  scan_columns(call, scan, [&](int64_t t, int64_t head) {
    const float* q = scan.query(t, scan.group_of(head));
    const float* k = scan.key(t, scan.group_of(head));
    const double q_divisor = length_of(q) * std::sqrt(static_cast<double>(scan.depth));
    const double k_length = length_of(k);
    const double decay = scan.decay(head, scan.unlimited_step(t, head));
    const double beta = scan.beta(t, head);
    return [=](const StateColumn& column, double v) {
      column.decay_and_add(decay, k, beta * (v - decay * column.dot(k) / k_length) / k_length);
      return column.dot(q) / q_divisor;
    };
  });
}

void run_mamba2_scan(const ck_call* call) {
  const Mamba2Scan scan(call->node);
  scan_columns(call, scan, [&](int64_t t, int64_t head) {
    const float step = scan.step(t, head);
    return [=, &scan, decay = scan.decay(head, step)](const StateColumn& column, double x) {
      column.decay_and_add(decay, scan.key(t, scan.group_of(head)), step * x);
      return column.dot(scan.query(t, scan.group_of(head))) + scan.skip(head) * x;
    };
  });
}

}  // namespace

constinit const ck_kernel causal_conv = describe(
    "causal_conv", takes_recurrent,
    {.attr_count = 2, .plan = check_function, .run = run_causal_conv, .flags = CK_KERNEL_BATCH_INVARIANT});
constinit const ck_kernel gated_delta = describe(
    "gated_delta", takes_recurrent,
    {.attr_count = 2, .plan = check_key_order, .run = run_gated_delta, .flags = CK_KERNEL_BATCH_INVARIANT});
constinit const ck_kernel mamba2_scan =
    describe("mamba2_scan", takes_recurrent,
             {.attr_count = 2, .run = run_mamba2_scan, .flags = CK_KERNEL_BATCH_INVARIANT});

}  // namespace ck::scalar
