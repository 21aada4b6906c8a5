// Each logit is computed anew wherever it is needed, so that only a number for each row is kept.
#include <cmath>

#include "kernels.hpp"
#include "sums.hpp"

namespace ck::scalar {
namespace {

enum Round { totals_round, weight_round };

struct Loss {
  explicit Loss(const ck_call* call)
      : input(call->node->args[CK_LOSS_INPUT]),
        weight(call->node->args[CK_LOSS_WEIGHT]),
        labels(row<const int32_t>(call->node->args[CK_LOSS_LABELS])),
        shares(row(call->node->args[CK_LOSS_SHARES])),
        cap(call->node->attrs[CK_LOSS_CAP]->real),
        log_totals(static_cast<double*>(call->shared)),
        rows(input->shape[0]),
        classes(weight->shape[0]),
        depth(columns(weight)) {}

  double logit(int64_t t, int64_t n) const {
    double sum = 0;
    for_each_in_row(weight, n,
                    [&](int64_t k, double value) { sum += element(input, t * depth + k) * value; });
    return cap == 0 ? sum : cap * std::tanh(sum / cap);
  }

  double d_logit(int64_t t, int64_t n) const {
    const double value = logit(t, n);
    const double slope = cap == 0 ? 1 : 1 - value * value / (cap * cap);
    return shares[t] * (std::exp(value - log_totals[t]) - (n == labels[t] ? 1 : 0)) * slope;
  }

  const ck_tensor* input;
  const ck_tensor* weight;
  const int32_t* labels;
  const float* shares;
  double cap;
  double* log_totals;
  int64_t rows;
  int64_t classes;
  int64_t depth;
};

// The items are rows in one round and classes in the other.
const char* plan_loss(const ck_host* /*host*/, const ck_node* node, ck_kernel_plan* plan) {
  const ck_tensor* weight = node->args[CK_LOSS_WEIGHT];
  plan->stage_items = std::max(node->loops[0], weight->shape[0]);
  plan->stage_rounds = node->args[CK_LOSS_D_WEIGHT] == nullptr ? 1 : 2;
  plan->shared_bytes = node->loops[0] * sizeof(double);
  plan->workspace_bytes = columns(weight) * sizeof(double);
  return nullptr;
}

void add_weight_gradient(const ck_call* call, const Loss& op, int64_t n) {
  float* d_weight = row(call->node->args[CK_LOSS_D_WEIGHT], n);
  const RowSum sum(call->workspace, op.depth);
  sum.add(1, d_weight);
  for (int64_t t = 0; t < op.rows; ++t) {
    if (op.shares[t] != 0) sum.add(op.d_logit(t, n), op.input, t);
  }
  sum.store(d_weight);
}

void stage_loss(const ck_call* call) {
  const Loss op(call);
  for (int64_t i = call->begin[0]; i < call->end[0]; ++i) {
    if (call->round == totals_round && i < op.rows && op.shares[i] != 0) {
      op.log_totals[i] = log_sum_exp(0, op.classes, [&](int64_t n) { return op.logit(i, n); });
    }
    if (call->round == weight_round && i < op.classes) add_weight_gradient(call, op, i);
  }
}

void run_loss(const ck_call* call) {
  const auto* args = call->node->args;
  const Loss op(call);
  for (int64_t t = call->begin[0]; t < call->end[0]; ++t) {
    const bool counts = op.shares[t] != 0;
    row(args[CK_LOSS_LOSS])[t] =
        !counts ? 0 : static_cast<float>(op.shares[t] * (op.log_totals[t] - op.logit(t, op.labels[t])));
    if (args[CK_LOSS_D_INPUT] == nullptr) continue;
    const RowSum sum(call->workspace, op.depth);
    for (int64_t n = 0; counts && n < op.classes; ++n) sum.add(op.d_logit(t, n), op.weight, n);
    sum.store(row(args[CK_LOSS_D_INPUT], t));
  }
}

}  // namespace

constinit const ck_kernel linear_cross_entropy =
    describe("linear_cross_entropy", takes<fp32 | bf16, matrices, int32, fp32, fp32, fp32, fp32>,
             {.attr_count = 1, .plan = plan_loss, .stage = stage_loss, .run = run_loss});

}  // namespace ck::scalar
