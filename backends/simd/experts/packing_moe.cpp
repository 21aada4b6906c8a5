// "moe" on stacks that are not constant. No input is rounded. The rounds of `stage`:
//   route     each row chooses its experts. One that repeats the row before, as padding does, is left out
//   sort      one call sorts the choices by expert, and gives a repeated row the places of its original
//   spread    each row goes to its places
//   gate      for each block of each expert: g, u and h
//   down      the same for the results, which take the places of the input
// `run` then adds up each row's results, in the order of its experts.
#include "simd/experts/gated_unit.hpp"
#include "simd/experts/sorted_rows.hpp"

namespace ck::simd {
namespace {

class PackingMoe {
 public:
  PackingMoe(const ck_node* node, void* shared) : node_(node), args_(node->args), scratch_(shared) {}

  static const char* plan(const ck_host* host, const ck_node* node, ck_kernel_plan* plan) {
    plan->shared_bytes = PackingMoe(node, nullptr).scratch_.used();
    plan->workspace_bytes = ExpertBlock::workspace_bytes(Experts(node));
    plan->stage_items = work_shares;
    plan->stage_rounds = rounds;
    plan->tiles[1] = node->loops[1];
    return check_experts(host, node, plan);
  }

  void stage(const ck_call* call) const {
    switch (call->round) {
      case route_round:
        return sorted_.for_each_row(call, [&](int64_t t) {
          sorted_.route_row(t, repeats(CK_MOE_SCORES, t) && repeats(CK_MOE_INPUT, t));
        });
      case sort_round:
        if (call->begin[0] == 0) sort();
        return;
      case spread_round:
        return sorted_.for_each_row(call, [&](int64_t t) {
          if (!sorted_.is_left_out(t)) sorted_.spread(args_[CK_MOE_INPUT], t, wide_);
        });
      case gate_round:
        return sorted_.for_each_block(call, sorted_.hidden, [&](const ExpertGroup& group, Columns wanted) {
          write_hidden({group, wanted, call->workspace});
        });
      default:
        return sorted_.for_each_block(call, sorted_.width, [&](const ExpertGroup& group, Columns wanted) {
          ExpertBlock{group, wanted, call->workspace}.project(hidden_, args_[CK_MOE_DOWN],
                                                              args_[CK_MOE_DOWN_BIAS], wide_);
        });
    }
  }

  void run(const ck_call* call) const {
    const int64_t hidden = sorted_.hidden;
    for (int64_t t = call->begin[0]; t < call->end[0]; ++t) {
      float* const out = row(args_[CK_MOE_OUT], t);
      std::fill_n(out, sorted_.width, 0.0F);
      for (int64_t slot = t * sorted_.top_k; slot < (t + 1) * sorted_.top_k; ++slot) {
        const int64_t place = sorted_.places[slot];
        add_multiple(out, sorted_.choices[sorted_.slot_at(place)].weight, wide_.at(place), sorted_.width);
        if (float* const sums = row(args_[CK_MOE_SUMS])) {
          std::copy_n(gate_.at(place), hidden, sums + 2 * slot * hidden);
          std::copy_n(up_.at(place), hidden, sums + (2 * slot + 1) * hidden);
        }
      }
      if (const float* const residual = row(args_[CK_MOE_RESIDUAL], t))
        add_multiple(out, 1, residual, sorted_.width);
    }
  }

 private:
  enum Round { route_round, sort_round, spread_round, gate_round, down_round, rounds };

  bool repeats(int arg, int64_t t) const {
    const auto bits = [&](int64_t of) {
      return std::as_bytes(std::span(row(args_[arg], of), columns(args_[arg])));
    };
    return t > 0 && std::ranges::equal(bits(t - 1), bits(t));
  }

  void sort() const {
    sorted_.sort();
    for (int64_t slot = sorted_.top_k; slot < sorted_.slots; ++slot) {
      if (sorted_.choices[slot].expert == no_expert)
        sorted_.places[slot] = sorted_.places[slot - sorted_.top_k];
    }
  }

  void write_hidden(const ExpertBlock& block) const {
    block.project(wide_, args_[CK_MOE_GATE], args_[CK_MOE_GATE_BIAS], gate_);
    block.project(wide_, args_[CK_MOE_UP], args_[CK_MOE_UP_BIAS], up_);
    const auto [first, count] = block.wanted;
    for (int64_t place = block.group.first; place < block.group.first + block.group.rows; ++place)
      apply_gated_unit(node_, gate_.at(place, first), up_.at(place, first), hidden_.at(place, first), count);
  }

  const ck_node* node_;
  const ck_tensor* const* args_;
  Scratch scratch_;
  SortedChoices sorted_{node_, scratch_};
  /// The input, and later the results.
  SortedRows wide_{scratch_, sorted_.slots, sorted_.width};
  SortedRows gate_{scratch_, sorted_.slots, sorted_.hidden};
  SortedRows up_{scratch_, sorted_.slots, sorted_.hidden};
  SortedRows hidden_ =
      args_[CK_MOE_SUMS] == nullptr ? gate_ : SortedRows(scratch_, sorted_.slots, sorted_.hidden);
};

}  // namespace

constinit const ck_kernel packing_moe =
    vector_kernel("moe", takes_experts_with_sums<(floats | quantized)>,
                  {.name = "packing_moe",
                   .attr_count = expert_attr_count,
                   .plan = PackingMoe::plan,
                   .stage = [](const ck_call* call) { PackingMoe(call->node, call->shared).stage(call); },
                   .run = [](const ck_call* call) { PackingMoe(call->node, call->shared).run(call); },
                   .flags = CK_KERNEL_BATCH_INVARIANT});

}  // namespace ck::simd
