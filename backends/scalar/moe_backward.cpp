// The first round of `stage` goes back through each choice of each row as far as g and u, and the second sums
// each expert's gradients over its choices. `run` takes each row on to its input and its scores.
#include "experts.hpp"

namespace ck::scalar {
namespace {

struct UnitSlopes {
  double by_gate;
  double by_up;
};

UnitSlopes slopes_of_unit(const ck_node* node, double gate, double up) {
  const double limit = node->attrs[CK_MOE_LIMIT]->real;
  const double g = limit > 0 ? std::min(gate, limit) : gate;
  const double u = limit > 0 ? std::clamp(up, -limit, limit) : up;
  const double alpha = node->attrs[CK_MOE_ALPHA]->real;
  const int64_t function = node->attrs[CK_MOE_ACTIVATION]->integer;
  const UnitSlopes slopes =
      alpha == 0 ? UnitSlopes{slope(function, g) * u, activate(function, g)}
                 : UnitSlopes{slope(CK_FUNCTION_SILU, alpha * g) * (u + 1), g / (1 + std::exp(-alpha * g))};
  return {g < gate ? 0 : slopes.by_gate, std::abs(u) < std::abs(up) ? 0 : slopes.by_up};
}

/// One call. A choice is known by its slot, row * top_k + its place among the row's.
class MoeBackward : Experts {
 public:
  explicit MoeBackward(const ck_call* call)
      : Experts(call->node),
        call_(call),
        args_(call->node->args),
        slots_(rows * top_k),
        sums_(static_cast<double*>(call->workspace)),
        d_weights_(static_cast<double*>(call->shared)),
        d_gate_(d_weights_ + slots_),
        d_up_(d_gate_ + slots_ * hidden),
        hidden_(d_up_ + slots_ * hidden),
        choices_(reinterpret_cast<ExpertChoice*>(hidden_ + slots_ * hidden)) {}

  static const char* plan(const ck_host* host, const ck_node* node, ck_kernel_plan* plan) {
    const Experts experts(node);
    plan->stage_items = experts.rows;
    plan->stage_rounds = 2;
    plan->workspace_bytes = std::max(experts.width, experts.hidden) * sizeof(double);
    plan->shared_bytes =
        experts.rows * experts.top_k * (sizeof(ExpertChoice) + (1 + 3 * experts.hidden) * sizeof(double));
    return check_experts(host, node, plan);
  }

  void stage() const {
    const int64_t items = call_->round == 0 ? rows : count;
    for (int64_t i = items * call_->begin[0] / rows; i < items * call_->end[0] / rows; ++i) {
      if (call_->round == 0) go_back_through_row(i);
      if (call_->round == 1) add_to_expert(i);
    }
  }

  void run() const {
    for (int64_t t = call_->begin[0]; t < call_->end[0]; ++t) {
      if (float* const d_input = row(args_[CK_MOE_BACKWARD_D_INPUT], t)) write_input_gradient(t, d_input);
      float* const d_scores = row(args_[CK_MOE_BACKWARD_D_SCORES], t);
      if (d_scores == nullptr) continue;
      std::fill_n(d_scores, count, 0.0F);
      if (!has_no_gradient(t))
        route_back(t, choices_ + t * top_k, [&](int64_t j) { return d_weights_[t * top_k + j]; }, d_scores);
    }
  }

 private:
  /// Adds `factors`, one for each of the matrix's rows, times those rows to the workspace.
  void add_rows(int stack, int64_t expert, const auto* factors) const {
    const int64_t outputs = args_[stack]->shape[1];
    for (int64_t n = 0; n < outputs; ++n)
      for_each_in_row(args_[stack], expert * outputs + n,
                      [&](int64_t k, double w) { sums_[k] += factors[n] * w; });
  }

  void go_back_through_row(int64_t t) const {
    std::fill_n(choices_ + t * top_k, top_k, ExpertChoice{no_expert, 0});
    if (has_no_gradient(t)) return;
    route(t, choices_ + t * top_k);
    for (int64_t slot = t * top_k; slot < (t + 1) * top_k; ++slot) go_back_through_choice(slot);
  }

  void go_back_through_choice(int64_t slot) const {
    const auto [expert, weight] = choices_[slot];
    const float* const x = row(args_[CK_MOE_INPUT], slot / top_k);
    const float* const d_out = row(args_[CK_MOE_BACKWARD_D_OUT], slot / top_k);
    const float* const kept = row(args_[CK_MOE_BACKWARD_SUMS]);
    std::fill_n(sums_, hidden, 0);
    add_rows(CK_MOE_DOWN, expert, d_out);
    d_weights_[slot] = 0;
    if (const float* const bias = row(args_[CK_MOE_DOWN_BIAS], expert)) {
      for (int64_t n = 0; n < width; ++n) d_weights_[slot] += static_cast<double>(d_out[n]) * bias[n];
    }
    for (int64_t n = 0; n < hidden; ++n) {
      const double gate = kept != nullptr
                              ? kept[2 * slot * hidden + n]
                              : project_by(expert, args_[CK_MOE_GATE], args_[CK_MOE_GATE_BIAS], n, x);
      const double up = kept != nullptr ? kept[(2 * slot + 1) * hidden + n]
                                        : project_by(expert, args_[CK_MOE_UP], args_[CK_MOE_UP_BIAS], n, x);
      const UnitSlopes slopes = slopes_of_unit(call_->node, gate, up);
      const int64_t at = slot * hidden + n;
      hidden_[at] = gated_unit(call_->node, gate, up);
      d_weights_[slot] += sums_[n] * hidden_[at];
      d_gate_[at] = weight * sums_[n] * slopes.by_gate;
      d_up_[at] = weight * sums_[n] * slopes.by_up;
    }
  }

  /// Adds the sum of `factor(slot)` times `values(slot)`, over the expert's choices, to `length` gradients.
  void add_over_choices(int64_t expert, const auto& factor, const auto& values, float* to,
                        int64_t length) const {
    std::copy_n(to, length, sums_);
    for (int64_t slot = 0; slot < slots_; ++slot) {
      if (choices_[slot].expert != expert) continue;
      const double by = factor(slot);
      const auto* const of_slot = values(slot);
      for (int64_t k = 0; k < length; ++k) sums_[k] += by * of_slot[k];
    }
    std::transform(sums_, sums_ + length, to, [](double sum) { return static_cast<float>(sum); });
  }

  /// `d_sum(slot, n)` is the gradient of the map's output n, and `input(slot)` its input.
  void add_to_map(int64_t expert, int stack, int d_stack, int d_bias, const auto& d_sum,
                  const auto& input) const {
    static constexpr double one = 1;
    const int64_t outputs = args_[stack]->shape[1];
    for (int64_t n = 0; n < outputs; ++n) {
      const auto factor = [&](int64_t slot) { return d_sum(slot, n); };
      if (float* const to = row(args_[d_stack], expert * outputs + n))
        add_over_choices(expert, factor, input, to, columns(args_[stack]));
      if (float* const to = row(args_[d_bias], expert))
        add_over_choices(expert, factor, [](int64_t /*slot*/) { return &one; }, to + n, 1);
    }
  }

  void add_to_expert(int64_t expert) const {
    const auto x = [&](int64_t slot) { return row(args_[CK_MOE_INPUT], slot / top_k); };
    add_to_map(
        expert, CK_MOE_GATE, CK_MOE_BACKWARD_D_GATE, CK_MOE_BACKWARD_D_GATE_BIAS,
        [&](int64_t slot, int64_t n) { return d_gate_[slot * hidden + n]; }, x);
    add_to_map(
        expert, CK_MOE_UP, CK_MOE_BACKWARD_D_UP, CK_MOE_BACKWARD_D_UP_BIAS,
        [&](int64_t slot, int64_t n) { return d_up_[slot * hidden + n]; }, x);
    const auto d_result = [&](int64_t slot, int64_t n) {
      return static_cast<double>(choices_[slot].weight) * row(args_[CK_MOE_BACKWARD_D_OUT], slot / top_k)[n];
    };
    add_to_map(expert, CK_MOE_DOWN, CK_MOE_BACKWARD_D_DOWN, CK_MOE_BACKWARD_D_DOWN_BIAS, d_result,
               [&](int64_t slot) { return hidden_ + slot * hidden; });
    if (float* const d_scales = row(args_[CK_MOE_BACKWARD_D_EXPERT_SCALE])) {
      const auto unscaled = [&](int64_t slot) {
        return unscaled_weight(slot / top_k, choices_ + slot / top_k * top_k, expert);
      };
      add_over_choices(
          expert, unscaled, [&](int64_t slot) { return d_weights_ + slot; }, d_scales + expert, 1);
    }
  }

  void write_input_gradient(int64_t t, float* d_input) const {
    std::fill_n(sums_, width, 0);
    for (int64_t slot = t * top_k; slot < (t + 1) * top_k && choices_[slot].expert != no_expert; ++slot) {
      add_rows(CK_MOE_GATE, choices_[slot].expert, d_gate_ + slot * hidden);
      add_rows(CK_MOE_UP, choices_[slot].expert, d_up_ + slot * hidden);
    }
    std::transform(sums_, sums_ + width, d_input, [](double sum) { return static_cast<float>(sum); });
  }

  const ck_call* call_;
  const ck_tensor* const* args_;
  int64_t slots_;
  double* sums_;
  /// For each slot, in shared scratch: the gradients of its weight, of g and of u, and then h.
  double* d_weights_;
  double* d_gate_;
  double* d_up_;
  double* hidden_;
  ExpertChoice* choices_;
};

}  // namespace

constinit const ck_kernel moe_backward =
    describe("moe_backward", takes_experts_backward<matrices>,
             {.attr_count = expert_attr_count,
              .plan = MoeBackward::plan,
              .stage = [](const ck_call* call) { MoeBackward(call).stage(); },
              .run = [](const ck_call* call) { MoeBackward(call).run(); }});

}  // namespace ck::scalar
