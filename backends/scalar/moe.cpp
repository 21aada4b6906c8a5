// `stage` computes h for each choice of each row, and `run` takes those through the last matrix.
#include "experts.hpp"

namespace ck::scalar {
namespace {

bool keeps_sums(const ck_node* node) { return node->args[CK_MOE_SUMS] != nullptr; }

/// The shared scratch: each row's choices, their values of h, and their sums if those are kept.
struct Chosen {
  Chosen(const ck_call* call, const Experts& experts)
      : choices(static_cast<ExpertChoice*>(call->shared)),
        hidden(reinterpret_cast<float*>(choices + experts.rows * experts.top_k)),
        sums(hidden + experts.rows * experts.top_k * experts.hidden) {}

  ExpertChoice* choices;
  float* hidden;
  float* sums;
};

const char* plan_moe(const ck_host* host, const ck_node* node, ck_kernel_plan* plan) {
  const Experts experts(node);
  plan->stage_items = experts.rows * experts.top_k;
  plan->workspace_bytes = experts.top_k * sizeof(ExpertChoice);
  const int64_t values = (keeps_sums(node) ? 3 : 1) * experts.hidden;
  plan->shared_bytes = plan->stage_items * (sizeof(ExpertChoice) + values * sizeof(float));
  return check_experts(host, node, plan);
}

void stage_moe(const ck_call* call) {
  const auto* args = call->node->args;
  const Experts experts(call->node);
  const Chosen chosen(call, experts);
  auto* const of_row = static_cast<ExpertChoice*>(call->workspace);
  for (int64_t item = call->begin[0]; item < call->end[0]; ++item) {
    const int64_t t = item / experts.top_k;
    experts.route(t, of_row);
    chosen.choices[item] = of_row[item % experts.top_k];
    const int64_t expert = chosen.choices[item].expert;
    const float* const x = row(args[CK_MOE_INPUT], t);
    for (int64_t n = 0; n < experts.hidden; ++n) {
      const double gate = project_by(expert, args[CK_MOE_GATE], args[CK_MOE_GATE_BIAS], n, x);
      const double up = project_by(expert, args[CK_MOE_UP], args[CK_MOE_UP_BIAS], n, x);
      chosen.hidden[item * experts.hidden + n] = static_cast<float>(gated_unit(call->node, gate, up));
      if (!keeps_sums(call->node)) continue;
      chosen.sums[2 * item * experts.hidden + n] = static_cast<float>(gate);
      chosen.sums[(2 * item + 1) * experts.hidden + n] = static_cast<float>(up);
    }
  }
}

void run_moe(const ck_call* call) {
  const auto* args = call->node->args;
  const Experts experts(call->node);
  const Chosen chosen(call, experts);
  for (int64_t t = call->begin[0]; t < call->end[0]; ++t) {
    if (const ck_tensor* sums = args[CK_MOE_SUMS]; sums != nullptr && call->begin[1] == 0)
      std::copy_n(chosen.sums + t * columns(sums), columns(sums), row(sums, t));
    for (int64_t n = call->begin[1]; n < call->end[1]; ++n) {
      double sum = args[CK_MOE_RESIDUAL] == nullptr ? 0 : row(args[CK_MOE_RESIDUAL], t)[n];
      for (int64_t item = t * experts.top_k; item < (t + 1) * experts.top_k; ++item) {
        const auto [expert, weight] = chosen.choices[item];
        const float* const h = chosen.hidden + item * experts.hidden;
        sum += weight * project_by(expert, args[CK_MOE_DOWN], args[CK_MOE_DOWN_BIAS], n, h);
      }
      row(args[CK_MOE_OUT], t)[n] = static_cast<float>(sum);
    }
  }
}

}  // namespace

constinit const ck_kernel moe = describe("moe", takes_experts_with_sums<matrices>,
                                         {.attr_count = expert_attr_count,
                                          .plan = plan_moe,
                                          .stage = stage_moe,
                                          .run = run_moe,
                                          .flags = CK_KERNEL_BATCH_INVARIANT});

}  // namespace ck::scalar
