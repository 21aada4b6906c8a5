// The rounds of `stage`:
//   route     each row chooses as in "moe". One without a gradient, such as padding, is left out
//   sort      one call sorts the choices by expert
//   spread    each row of d_out goes to its places, and the input's too where that is needed
//   hidden    for each block of each expert: the gradients of g and u, and its part of that of each weight
//   weights   for each block of each expert's matrices and biases, the sum over its rows
//   input     each choice's term of d_input, which takes the place of d_out
// `run` then adds up each row's terms in the order of its experts, and goes back through the routing.
#include "simd/experts/gated_unit.hpp"
#include "simd/experts/sorted_rows.hpp"

namespace ck::simd {
namespace {

class MoeBackward {
 public:
  MoeBackward(const ck_node* node, void* shared) : node_(node), args_(node->args), scratch_(shared) {}

  static const char* plan(const ck_host* host, const ck_node* node, ck_kernel_plan* plan) {
    plan->shared_bytes = MoeBackward(node, nullptr).scratch_.used();
    plan->workspace_bytes = ExpertBlock::workspace_bytes(Experts(node));
    plan->stage_items = work_shares;
    plan->stage_rounds = node->args[CK_MOE_BACKWARD_D_INPUT] == nullptr ? input_round : input_round + 1;
    return check_experts(host, node, plan);
  }

  void stage(const ck_call* call) const {
    const auto in_blocks = [&](int64_t extent, void (MoeBackward::*work)(const ExpertBlock&) const) {
      sorted_.for_each_block(call, extent, [&](const ExpertGroup& group, Columns wanted) {
        (this->*work)({group, wanted, call->workspace});
      });
    };
    switch (call->round) {
      case route_round:
        return sorted_.for_each_row(call,
                                    [&](int64_t t) { sorted_.route_row(t, sorted_.has_no_gradient(t)); });
      case sort_round:
        if (call->begin[0] == 0) sorted_.sort();
        return;
      case spread_round:
        return sorted_.for_each_row(call, [&](int64_t t) { spread(t); });
      case hidden_round:
        return in_blocks(sorted_.hidden, &MoeBackward::go_back_through_unit);
      case weights_round:
        in_blocks(sorted_.hidden, &MoeBackward::add_to_gate_and_up);
        in_blocks(sorted_.width, &MoeBackward::add_to_down);
        return in_blocks(1, &MoeBackward::add_to_expert_scale);
      default:
        return in_blocks(sorted_.width, &MoeBackward::write_input_terms);
    }
  }

  void run(const ck_call* call) const {
    for (int64_t t = call->begin[0]; t < call->end[0]; ++t) {
      const int64_t first = t * sorted_.top_k;
      if (float* const d_input = row(args_[CK_MOE_BACKWARD_D_INPUT], t)) {
        std::fill_n(d_input, sorted_.width, 0.0F);
        for (int64_t slot = first; slot < first + sorted_.top_k && !sorted_.is_left_out(t); ++slot)
          add_multiple(d_input, 1, d_wide_.at(sorted_.places[slot]), sorted_.width);
      }
      float* const d_scores = row(args_[CK_MOE_BACKWARD_D_SCORES], t);
      if (d_scores == nullptr) continue;
      if (sorted_.is_left_out(t)) {
        std::fill_n(d_scores, sorted_.count, 0.0F);
      } else {
        const auto of_choice = [&](int64_t j) { return d_weight(sorted_.places[first + j]); };
        sorted_.route_back(t, sorted_.choices + first, of_choice, d_scores);
      }
    }
  }

 private:
  enum Round { route_round, sort_round, spread_round, hidden_round, weights_round, input_round };

  bool needs_input() const {
    return args_[CK_MOE_BACKWARD_SUMS] == nullptr || args_[CK_MOE_BACKWARD_D_GATE] != nullptr ||
           args_[CK_MOE_BACKWARD_D_UP] != nullptr;
  }
  float weight(int64_t place) const { return sorted_.choices[sorted_.slot_at(place)].weight; }
  float& d_weight_part(int64_t part, int64_t place) const {
    return d_weight_parts_[part * sorted_.slots + place];
  }
  double d_weight(int64_t place) const {
    double sum = 0;
    for (int64_t part = 0; part <= hidden_blocks_; ++part) sum += d_weight_part(part, place);
    return sum;
  }

  void spread(int64_t t) const {
    if (sorted_.is_left_out(t)) return;
    sorted_.spread(args_[CK_MOE_BACKWARD_D_OUT], t, d_wide_);
    if (needs_input()) sorted_.spread(args_[CK_MOE_INPUT], t, input_);
    const float* const d_out = row(args_[CK_MOE_BACKWARD_D_OUT], t);
    for (int64_t slot = t * sorted_.top_k; slot < (t + 1) * sorted_.top_k; ++slot) {
      Vec sum = splat(0);
      if (const float* const bias = row(args_[CK_MOE_DOWN_BIAS], sorted_.choices[slot].expert))
        sweep(sorted_.width, [&](auto at) { sum = fma(at.load(d_out), at.load(bias), sum); });
      d_weight_part(hidden_blocks_, sorted_.places[slot]) = sum_of_lanes(sum);
    }
  }

  void go_back_through_unit(const ExpertBlock& block) const {
    const float* const kept = row(args_[CK_MOE_BACKWARD_SUMS]);
    if (kept == nullptr) {
      block.project(input_, args_[CK_MOE_GATE], args_[CK_MOE_GATE_BIAS], gate_);
      block.project(input_, args_[CK_MOE_UP], args_[CK_MOE_UP_BIAS], up_);
    }
    block.project_back(d_wide_, args_[CK_MOE_DOWN], hidden_, false);
    const auto [first, count] = block.wanted;
    for (int64_t place = block.group.first; place < block.group.first + block.group.rows; ++place) {
      const UnitBackward unit{gate_.at(place, first), up_.at(place, first), hidden_.at(place, first), count,
                              weight(place)};
      if (kept != nullptr) {
        const float* const sums = kept + 2 * sorted_.slot_at(place) * sorted_.hidden + first;
        std::copy_n(sums, count, unit.gate);
        std::copy_n(sums + sorted_.hidden, count, unit.up);
      }
      d_weight_part(first / expert_block, place) = reverse_gated_unit(node_, unit);
    }
  }

  void add_to_bias(const ExpertBlock& block, const SortedRows& d_result, int d_biases, bool weighs) const {
    float* const to = row(args_[d_biases], block.group.expert);
    if (to == nullptr) return;
    const auto [first, count] = block.wanted;
    for (int64_t place = block.group.first; place < block.group.first + block.group.rows; ++place)
      add_multiple(to + first, weighs ? weight(place) : 1, d_result.at(place, first), count);
  }

  void add_to_gate_and_up(const ExpertBlock& block) const {
    block.add_weight_gradient(gate_, input_, args_[CK_MOE_BACKWARD_D_GATE]);
    add_to_bias(block, gate_, CK_MOE_BACKWARD_D_GATE_BIAS, false);
    block.add_weight_gradient(up_, input_, args_[CK_MOE_BACKWARD_D_UP]);
    add_to_bias(block, up_, CK_MOE_BACKWARD_D_UP_BIAS, false);
  }

  void add_to_down(const ExpertBlock& block) const {
    block.add_weight_gradient(d_wide_, hidden_, args_[CK_MOE_BACKWARD_D_DOWN]);
    add_to_bias(block, d_wide_, CK_MOE_BACKWARD_D_DOWN_BIAS, true);
  }

  void add_to_expert_scale(const ExpertBlock& block) const {
    float* const d_scales = row(args_[CK_MOE_BACKWARD_D_EXPERT_SCALE]);
    if (d_scales == nullptr) return;
    const ExpertGroup& group = block.group;
    double sum = d_scales[group.expert];
    for (int64_t place = group.first; place < group.first + group.rows; ++place) {
      const int64_t t = sorted_.slot_at(place) / sorted_.top_k;
      sum += d_weight(place) * sorted_.unscaled_weight(t, sorted_.choices + t * sorted_.top_k, group.expert);
    }
    d_scales[group.expert] = static_cast<float>(sum);
  }

  void write_input_terms(const ExpertBlock& block) const {
    block.project_back(gate_, args_[CK_MOE_GATE], d_wide_, false);
    block.project_back(up_, args_[CK_MOE_UP], d_wide_, true);
  }

  const ck_node* node_;
  const ck_tensor* const* args_;
  Scratch scratch_;
  SortedChoices sorted_{node_, scratch_};
  SortedRows input_{scratch_, needs_input() ? sorted_.slots : 0, sorted_.width};
  /// d_out, and later the terms of d_input.
  SortedRows d_wide_{scratch_, sorted_.slots, sorted_.width};
  /// As in UnitBackward.
  SortedRows gate_{scratch_, sorted_.slots, sorted_.hidden};
  SortedRows up_{scratch_, sorted_.slots, sorted_.hidden};
  SortedRows hidden_{scratch_, sorted_.slots, sorted_.hidden};
  int64_t hidden_blocks_ = ceil_div(sorted_.hidden, expert_block);
  /// A part for each of those blocks, and one for down_bias.
  float* d_weight_parts_ = scratch_.take((hidden_blocks_ + 1) * sorted_.slots);
};

}  // namespace

constinit const ck_kernel moe_backward =
    vector_kernel("moe_backward", takes_experts_backward<(floats | quantized)>,
                  {.attr_count = expert_attr_count,
                   .plan = MoeBackward::plan,
                   .stage = [](const ck_call* call) { MoeBackward(call->node, call->shared).stage(call); },
                   .run = [](const ck_call* call) { MoeBackward(call->node, call->shared).run(call); }});

}  // namespace ck::simd
