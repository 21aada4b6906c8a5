// RMSNorm is LayerNorm with neither the mean nor beta.
#include <cmath>

#include "kernels.hpp"
#include "sums.hpp"

namespace ck::scalar {
namespace {

/// What normalises one run of the input.
struct Moments {
  double mean = 0;
  double scale = 0;

  double normalise(double x) const { return (x - mean) * scale; }
};

template <bool Centred>
Moments moments_of(const ck_tensor* input, int64_t start, int64_t size, double eps) {
  const auto x = [&](int64_t i) { return element(input, start + i); };
  double mean = 0;
  for (int64_t i = 0; Centred && i < size; ++i) mean += x(i);
  mean /= static_cast<double>(size);
  double squares = 0;
  for (int64_t i = 0; i < size; ++i) squares += (x(i) - mean) * (x(i) - mean);
  return {mean, 1 / std::sqrt(squares / static_cast<double>(size) + eps)};
}

template <bool Centred, bool Shifted = Centred>
void run_norm(const ck_call* call) {
  const auto* args = call->node->args;
  const ck_tensor* input = args[CK_NORM_INPUT];
  const float* gamma = row(args[CK_NORM_GAMMA]);
  const float* beta = Shifted ? row(args[CK_NORM_BETA]) : nullptr;
  const int64_t size = columns(args[CK_NORM_GAMMA]);
  const int64_t width = columns(input);

  for (int64_t start = call->begin[0] * width; start < call->end[0] * width; start += size) {
    const Moments moments = moments_of<Centred>(input, start, size, call->node->attrs[CK_NORM_EPS]->real);
    for (int64_t i = 0; i < size; ++i) {
      const double normalised = moments.normalise(element(input, start + i));
      set_element(args[CK_NORM_OUT], start + i,
                  static_cast<float>(normalised * gamma[i] + (Shifted ? beta[i] : 0)));
    }
  }
}

void run_rms(const ck_call* call) {
  const ck_tensor* input = call->node->args[CK_NORM_INPUT];
  const int64_t width = columns(input);
  const int64_t given = call->node->attrs[CK_RMS_WIDTH]->integer;
  const int64_t size = given == 0 ? width : given;
  for (int64_t start = call->begin[0] * width; start < call->end[0] * width; start += size) {
    const Moments moments = moments_of<false>(input, start, size, call->node->attrs[CK_NORM_EPS]->real);
    for (int64_t i = start; i < start + size; ++i)
      row(call->node->args[CK_NORM_OUT])[i] = static_cast<float>(moments.normalise(row(input)[i]));
  }
}

void run_l2_normalize(const ck_call* call) {
  const int64_t width = columns(call->node->args[CK_NORM_INPUT]);
  for (int64_t t = call->begin[0]; t < call->end[0]; ++t) {
    const float* x = row(call->node->args[CK_NORM_INPUT], t);
    const double length = std::max(std::sqrt(dot_of(x, x, width)), call->node->attrs[CK_NORM_EPS]->real);
    for (int64_t i = 0; i < width; ++i)
      row(call->node->args[CK_NORM_OUT], t)[i] = static_cast<float>(x[i] / length);
  }
}

enum Round { moments_round, weights_round };

/// How the elements of a backward node's input fall into runs. Gamma repeats after `gains` of them.
struct NormRuns {
  int64_t size;
  int64_t gains;
  int64_t count;
};

/// `ByWidth` is for "rms_backward".
template <bool ByWidth>
NormRuns runs_of(const ck_node* node) {
  const int64_t width = columns(node->args[CK_NORM_BACKWARD_INPUT]);
  const int64_t gains = ByWidth ? width : columns(node->args[CK_NORM_BACKWARD_GAMMA]);
  const int64_t given = ByWidth ? node->attrs[CK_RMS_WIDTH]->integer : 0;
  const int64_t size = given == 0 ? gains : given;
  return {size, gains, node->loops[0] * width / size};
}

// The items are runs in one round, and elements of gamma in the other.
template <bool ByWidth>
const char* plan_norm_backward(const ck_host* /*host*/, const ck_node* node, ck_kernel_plan* plan) {
  const NormRuns runs = runs_of<ByWidth>(node);
  plan->stage_items = std::max(runs.count, runs.gains);
  plan->stage_rounds = 2;
  plan->shared_bytes = runs.count * sizeof(Moments);
  return nullptr;
}

template <bool Centred>
void add_weight_gradients(const ck_call* call, const NormRuns& runs, int64_t i) {
  const auto* args = call->node->args;
  const auto* moments = static_cast<const Moments*>(call->shared);
  double d_gamma = 0;
  double d_beta = 0;
  for (int64_t at = i; at < runs.count * runs.size; at += runs.gains) {
    const double d_out = row(args[CK_NORM_BACKWARD_D_OUT])[at];
    d_gamma += d_out * moments[at / runs.size].normalise(element(args[CK_NORM_BACKWARD_INPUT], at));
    d_beta += d_out;
  }
  const auto add = [&](int arg, double sum) {
    if (float* total = row(args[arg])) total[i] = static_cast<float>(total[i] + sum);
  };
  add(CK_NORM_BACKWARD_D_GAMMA, d_gamma);
  if (Centred) add(CK_NORM_BACKWARD_D_BETA, d_beta);
}

template <bool Centred, bool ByWidth>
void stage_backward(const ck_call* call) {
  const ck_node* node = call->node;
  const NormRuns runs = runs_of<ByWidth>(node);
  for (int64_t i = call->begin[0]; i < call->end[0]; ++i) {
    if (call->round == moments_round && i < runs.count) {
      static_cast<Moments*>(call->shared)[i] = moments_of<Centred>(
          node->args[CK_NORM_BACKWARD_INPUT], i * runs.size, runs.size, node->attrs[CK_NORM_EPS]->real);
    }
    if (call->round == weights_round && i < runs.gains) add_weight_gradients<Centred>(call, runs, i);
  }
}

template <bool Centred, bool ByWidth>
void run_backward(const ck_call* call) {
  const auto* args = call->node->args;
  const ck_tensor* input = args[CK_NORM_BACKWARD_INPUT];
  const float* d_out = row(args[CK_NORM_BACKWARD_D_OUT]);
  const float* gamma = row(args[CK_NORM_BACKWARD_GAMMA]);
  const float* residual = row(args[CK_NORM_BACKWARD_RESIDUAL]);
  const NormRuns runs = runs_of<ByWidth>(call->node);
  const int64_t size = runs.size;

  for (int64_t start = call->begin[0] * columns(input); start < call->end[0] * columns(input);
       start += size) {
    const Moments& moments = static_cast<const Moments*>(call->shared)[start / size];
    const auto normalised = [&](int64_t i) { return moments.normalise(element(input, start + i)); };
    const auto d_normalised = [&](int64_t i) {
      return static_cast<double>(d_out[start + i]) * (gamma == nullptr ? 1 : gamma[(start + i) % runs.gains]);
    };
    double sum = 0;
    double along = 0;
    for (int64_t i = 0; i < size; ++i) {
      if (Centred) sum += d_normalised(i);
      along += d_normalised(i) * normalised(i);
    }
    for (int64_t i = 0; i < size; ++i) {
      const double projected = d_normalised(i) - (sum + normalised(i) * along) / static_cast<double>(size);
      row(args[CK_NORM_BACKWARD_D_INPUT])[start + i] =
          static_cast<float>(moments.scale * projected + (residual == nullptr ? 0 : residual[start + i]));
    }
  }
}

template <bool Centred, bool ByWidth = false>
constexpr ck_kernel backward{.attr_count = ByWidth ? 2 : 1,
                             .plan = plan_norm_backward<ByWidth>,
                             .stage = stage_backward<Centred, ByWidth>,
                             .run = run_backward<Centred, ByWidth>};

}  // namespace

constinit const ck_kernel rms =
    describe("rms", takes<fp32, fp32>, {.attr_count = 2, .run = run_rms, .flags = CK_KERNEL_BATCH_INVARIANT});
constinit const ck_kernel gain_layernorm =
    describe("gain_layernorm", takes<fp32, fp32, fp32>,
             {.attr_count = 1, .run = run_norm<true, false>, .flags = CK_KERNEL_BATCH_INVARIANT});
constinit const ck_kernel l2_normalize =
    describe("l2_normalize", takes<fp32, fp32>,
             {.attr_count = 1, .run = run_l2_normalize, .flags = CK_KERNEL_BATCH_INVARIANT});
constinit const ck_kernel rmsnorm =
    describe("rmsnorm", takes<fp32 | bf16, fp32 | bf16, fp32>,
             {.attr_count = 1, .run = run_norm<false>, .flags = CK_KERNEL_BATCH_INVARIANT});
constinit const ck_kernel layernorm =
    describe("layernorm", takes<fp32 | bf16, fp32 | bf16, fp32, fp32>,
             {.attr_count = 1, .run = run_norm<true>, .flags = CK_KERNEL_BATCH_INVARIANT});
constinit const ck_kernel rmsnorm_backward =
    describe("rmsnorm_backward", takes<fp32, fp32 | bf16, fp32, fp32, fp32, fp32>, backward<false>);
constinit const ck_kernel rms_backward =
    describe("rms_backward", takes<fp32, fp32, fp32, fp32, fp32, fp32>, backward<false, true>);
constinit const ck_kernel layernorm_backward =
    describe("layernorm_backward", takes<fp32, fp32 | bf16, fp32, fp32, fp32, fp32, fp32>, backward<true>);

}  // namespace ck::scalar
