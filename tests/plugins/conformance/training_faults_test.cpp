// Faults that training kernels are prone to. Conformance must catch each, and pass the kernels without it.
#include <array>
#include <cmath>
#include <numbers>

#include <ckernel/training_ops.h>

#include "conformance/conformance.hpp"
#include "helpers/testing.hpp"
#include "host/discovery.hpp"
#include "sdk/kernel.hpp"

namespace ck::test {
namespace {

using namespace sdk;
using conformance::KernelReport;

enum class Flaw {
  none,
  rounds_factors,
  rounds_unlicensed,
  truncates_probabilities,
  unshifted_softmax,
  divides_by_share,
  forgets_slope_of_cap,
  loses_far_classes,
  overwrites_sum,
  wide_window,
  joins_sequences,
  joins_after_256_rows,
  late_bias_correction,
  no_decay,
  other_gelu,
  no_eps,
};

Flaw planted = Flaw::none;

float narrowed(float x, const ck_tensor* partner) {
  const bool licensed = partner->dtype == CK_BF16;
  const bool rounds = planted == Flaw::rounds_unlicensed || (planted == Flaw::rounds_factors && licensed);
  return rounds ? ck_bf16_to_fp32(ck_fp32_to_bf16(x)) : x;
}

// All in fp32 and in base 2, as a vector kernel would be. Sets `d_logits`, and returns the loss.
float loss_of_row(const ck_node* node, int64_t t, float* d_logits) {
  const auto* args = node->args;
  const auto cap = static_cast<float>(node->attrs[CK_LOSS_CAP]->real);
  const ck_tensor* input = args[CK_LOSS_INPUT];
  const ck_tensor* weight = args[CK_LOSS_WEIGHT];
  const int64_t depth = columns(weight);
  const int64_t classes = weight->shape[0];
  const float share = row(args[CK_LOSS_SHARES])[t];
  const int32_t label = row<const int32_t>(args[CK_LOSS_LABELS])[t];
  for (int64_t n = 0; n < classes; ++n) {
    float sum = 0;
    for (int64_t k = 0; k < depth; ++k)
      sum += narrowed(element(input, t * depth + k), weight) * element(weight, n * depth + k);
    d_logits[n] = (cap == 0 ? sum : cap * std::tanh(sum / cap)) * std::numbers::log2e_v<float>;
  }
  const float highest =
      planted == Flaw::unshifted_softmax ? 0 : *std::max_element(d_logits, d_logits + classes);
  float total = 0;
  for (int64_t n = 0; n < classes; ++n) {
    if (planted != Flaw::loses_far_classes || n < 600 || t < 270) total += std::exp2(d_logits[n] - highest);
  }
  const float log_total = highest + std::log2(total);
  const float loss = share * (log_total - d_logits[label]) * std::numbers::ln2_v<float>;
  for (int64_t n = 0; n < classes; ++n) {
    const bool bends = cap != 0 && planted != Flaw::forgets_slope_of_cap;
    const float tanh = bends ? d_logits[n] * std::numbers::ln2_v<float> / cap : 0;
    const float exact =
        (1 - tanh * tanh) * share * (std::exp2(d_logits[n] - log_total) - (n == label ? 1.0F : 0.0F));
    const bool truncates = planted == Flaw::truncates_probabilities && weight->dtype == CK_BF16;
    d_logits[n] = truncates ? ck_bf16_to_fp32(ck_fp32_to_bits(exact) >> 16) : narrowed(exact, weight);
  }
  return planted == Flaw::divides_by_share ? loss / share * share : loss;
}

const char* plan_loss(const ck_host* /*host*/, const ck_node* node, ck_kernel_plan* plan) {
  if ((node->args[CK_LOSS_WEIGHT]->flags & CK_TENSOR_CONSTANT) != 0) return "the weight is constant";
  plan->stage_items = node->args[CK_LOSS_D_WEIGHT] == nullptr ? 0 : 1;
  plan->workspace_bytes = node->args[CK_LOSS_WEIGHT]->shape[0] * sizeof(float);
  return nullptr;
}

void stage_loss(const ck_call* call) {
  const auto* args = call->node->args;
  const ck_tensor* d_weight = args[CK_LOSS_D_WEIGHT];
  auto* d_logits = static_cast<float*>(call->workspace);
  if (planted == Flaw::overwrites_sum) std::fill(row(d_weight), row(d_weight, d_weight->shape[0]), 0);
  for (int64_t t = 0; t < call->node->loops[0]; ++t) {
    loss_of_row(call->node, t, d_logits);
    const float* input = row(args[CK_LOSS_INPUT], t);
    for (int64_t n = 0; n < d_weight->shape[0]; ++n) {
      float* sums = row(d_weight, n);
      for (int64_t k = 0; k < columns(d_weight); ++k) sums[k] += d_logits[n] * input[k];
    }
  }
}

void run_loss(const ck_call* call) {
  const auto* args = call->node->args;
  const ck_tensor* weight = args[CK_LOSS_WEIGHT];
  auto* d_logits = static_cast<float*>(call->workspace);
  for (int64_t t = call->begin[0]; t < call->end[0]; ++t) {
    row(args[CK_LOSS_LOSS])[t] = loss_of_row(call->node, t, d_logits);
    for (int64_t k = 0; args[CK_LOSS_D_INPUT] != nullptr && k < columns(weight); ++k) {
      float sum = 0;
      for (int64_t n = 0; n < weight->shape[0]; ++n)
        sum += d_logits[n] * element(weight, n * columns(weight) + k);
      row(args[CK_LOSS_D_INPUT], t)[k] = sum;
    }
  }
}

constexpr ck_kernel loss =
    describe("linear_cross_entropy", takes<fp32, fp32 | bf16, int32, fp32, fp32, fp32, fp32>,
             {.attr_count = 1, .plan = plan_loss, .stage = stage_loss, .run = run_loss});

const ck_kernel* honest = nullptr;

void change_attrs(std::span<ck_attr> attrs) {
  if (planted == Flaw::wide_window && attrs[CK_ATTENTION_WINDOW].integer > 1)
    ++attrs[CK_ATTENTION_WINDOW].integer;
  if (planted == Flaw::no_decay) attrs[CK_ADAMW_DECAY].real = 0;
  if (planted == Flaw::no_eps) attrs[CK_NORM_EPS].real = std::min(attrs[CK_NORM_EPS].real, 1e-12);
  if (planted == Flaw::other_gelu && attrs[0].integer == CK_FUNCTION_GELU)
    attrs[0].integer = CK_FUNCTION_GELU_TANH;
}

int32_t changed_index(int32_t value, int64_t t) {
  if (planted == Flaw::late_bias_correction) return value + 1;
  const bool joins = planted == Flaw::joins_sequences || (planted == Flaw::joins_after_256_rows && t > 256);
  return joins ? value + 1 : value;
}

// The scalar kernel, told of other attributes or first indices than the node has.
template <auto Function>
void mislead(const ck_call* call) {
  std::array<ck_attr, 5> attrs{};
  std::array<const ck_attr*, 5> attr_list{};
  for (size_t i = 0; i < honest->attr_count; ++i) attr_list[i] = &(attrs[i] = *call->node->attrs[i]);
  change_attrs(attrs);

  std::array<const ck_tensor*, 11> args{};
  std::array<int32_t, 1024> values{};
  ck_tensor indices{};
  for (size_t i = 0; i < honest->arg_count; ++i) {
    args[i] = call->node->args[i];
    if (args[i] == nullptr || args[i]->dtype != CK_INT32 || indices.data != nullptr) continue;
    for (int64_t t = 0; t < columns(args[i]); ++t) values.at(t) = changed_index(row<int32_t>(args[i])[t], t);
    indices = *args[i];
    indices.data = values.data();
    args[i] = &indices;
  }
  const ck_node node{sizeof node, args.data(), attr_list.data(), call->node->loops};
  ck_call changed = *call;
  changed.node = &node;
  (honest->*Function)(&changed);
}

KernelReport check(const ck_kernel& kernel, Flaw flaw, bool exact = false) {
  planted = flaw;
  const ck_host host{sizeof host, CK_ABI_MAJOR, CK_ABI_MINOR, 0, 32 << 10, 1 << 20};
  return conformance::check_backend({.name = "planted", .kernels = {kernel}}, OpRegistry(), host,
                                    {.exact = exact})
      .at(0);
}

KernelReport check_scalar(std::string_view op, Flaw flaw) {
  static const BackendSet set = select_backends("scalar", true);
  honest = &*std::ranges::find(set.preferred->kernels, op, &ck_kernel::op);
  ck_kernel kernel = *honest;
  if (kernel.stage != nullptr) kernel.stage = mislead<&ck_kernel::stage>;
  kernel.run = mislead<&ck_kernel::run>;
  return check(kernel, flaw);
}

std::string first_cause(const KernelReport& report) {
  return report.failures.empty() ? "passed" : report.failures.front().cause;
}

BOOST_AUTO_TEST_SUITE(training_faults)

BOOST_AUTO_TEST_CASE(a_loss_in_fp32_or_bf16_passes_a_full_sweep_without_constant_weights) {
  const KernelReport report = check(loss, Flaw::rounds_factors);
  BOOST_TEST(first_cause(report) == "passed");
  BOOST_TEST(report.passed > 250);
  BOOST_TEST(contains(first_cause(check(loss, Flaw::rounds_factors, true)), "; expected"));
}

BOOST_AUTO_TEST_CASE(faults_in_the_loss_are_caught) {
  for (const Flaw flaw :
       {Flaw::rounds_unlicensed, Flaw::truncates_probabilities, Flaw::unshifted_softmax,
        Flaw::divides_by_share, Flaw::forgets_slope_of_cap, Flaw::loses_far_classes, Flaw::overwrites_sum}) {
    BOOST_TEST(contains(first_cause(check(loss, flaw)), "; expected"), "flaw " << static_cast<int>(flaw));
  }
}

BOOST_AUTO_TEST_CASE(faults_in_other_ops_are_caught) {
  BOOST_TEST(first_cause(check_scalar("adamw", Flaw::none)) == "passed");
  const std::vector<std::pair<const char*, Flaw>> faults{
      {"packed_attention", Flaw::joins_sequences},
      {"packed_attention_backward", Flaw::wide_window},
      {"packed_attention_backward", Flaw::joins_after_256_rows},
      {"adamw", Flaw::late_bias_correction},
      {"adamw", Flaw::no_decay},
      {"activation_backward", Flaw::other_gelu},
      {"layernorm_backward", Flaw::no_eps}};
  for (const auto& [op, flaw] : faults) {
    BOOST_TEST(contains(first_cause(check_scalar(op, flaw)), "; expected"),
               op << " " << static_cast<int>(flaw));
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace ck::test
