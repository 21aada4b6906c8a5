// The rounds of `stage`:
//   route     each row chooses its experts, and is rounded and stored
//   group     one call sorts the choices by expert. For a few rows, the same call has routed them
//   gate      for each group: gate and up, the gated unit, and its rounding
//   down      for each group: down, times each choice's weight
// `run` then adds up each row's results, in the order of its experts.
//
// A call gets a long stretch of one matrix, or several whole ones, so that memory serves it in long streams.
// That is why `down` keeps its results apart: a call that summed them would need a sliver of every expert.
#include "simd/experts/moe.hpp"

#include <algorithm>
#include <array>

#include "simd/experts/gated_unit.hpp"
#include "simd/experts/groups.hpp"
#include "simd/sweep.hpp"

namespace ck::simd {
namespace {

enum ExpertParam { group_rows_param, results_offset_param };
enum ExpertRound { route_round, group_round, gate_round, down_round, expert_rounds };

/// Up to this many rows are routed in less time than a round takes to end.
constexpr int64_t rows_routed_alone = 4;
/// In rows: see ExpertGroups::sort.
constexpr int64_t cost_of_weights = 3;
/// Calls get multiples of this many columns: whole runs, and as many panels as a tile takes.
constexpr int64_t unit_columns = std::max(4 * int64_t{lanes}, stored_run);
static_assert(unit_columns % stored_run == 0);
/// The sums that a call works on at one time. With fewer rows, the streams of weights are longer.
constexpr int64_t sums_at_once = 16384;
constexpr int64_t sums_bytes = (sums_at_once + most_strip_rows * lanes) * sizeof(float);

/// One stack, and the stored rows that it multiplies.
struct Stack {
  Stack(const ck_tensor* stack, MethodChoice method_for)
      : tensor(stack), method(&method_for(stack->dtype)), runs(ceil_div(columns(stack), stored_run)) {}

  int64_t row_bytes() const { return runs * method->stored_run_bytes; }
  int64_t strip_bytes(int64_t rows) const {
    return round_up(std::min(rows, method->height), method->row_multiple) * runs * method->strip_run_bytes;
  }
  int64_t matrix_bytes() const {
    return static_cast<int64_t>(method->layout->bytes(tensor)) / tensor->shape[0];
  }

  const ck_tensor* tensor;
  const ExpertMethod* method;
  int64_t runs;
  /// Offsets in the shared scratch and in the workspace.
  int64_t stored_at = 0;
  int64_t strip_at = sums_bytes;
};

/// A node's stacks, and where all lies in scratch. The shared scratch begins with the choices.
struct Mixture : Experts {
  Mixture(const ck_node* node, MethodChoice method_for, int64_t group_rows)
      : Experts(node),
        gate(node->args[CK_MOE_GATE], method_for),
        up(node->args[CK_MOE_UP], method_for),
        down(node->args[CK_MOE_DOWN], method_for) {
    const int64_t slots = rows * top_k;
    groups_at = round_up(slots * int64_t{sizeof(ExpertChoice)}, 64);
    down.stored_at = groups_at + round_up(ExpertGroups::bytes(*this, group_rows), 64);
    // The results take the place of the input, which has been used by then.
    results_at = gate.stored_at = up.stored_at = down.stored_at + slots * down.row_bytes();
    if (up.method != gate.method) {
      up.stored_at += rows * gate.row_bytes();
      up.strip_at += gate.strip_bytes(rows);
    }
    shared_bytes =
        std::max(up.stored_at + rows * up.row_bytes(), results_at + slots * width * int64_t{sizeof(float)});
    workspace_bytes = std::max(up.strip_at + up.strip_bytes(rows), down.strip_at + down.strip_bytes(rows));
  }

  Stack gate;
  Stack up;
  Stack down;
  int64_t groups_at;
  int64_t results_at;
  int64_t shared_bytes;
  int64_t workspace_bytes;
};

/// One call of `stage`.
class ExpertStage {
 public:
  ExpertStage(const ck_call* call, MethodChoice method_for)
      : call_(call),
        mixture_(call->node, method_for, call->params[group_rows_param]),
        shared_(static_cast<std::byte*>(call->shared)),
        choices_(static_cast<ExpertChoice*>(call->shared)),
        groups_(mixture_, shared_ + mixture_.groups_at) {}

  void run() const {
    const int64_t rows = mixture_.rows;
    const bool routes_alone = rows <= rows_routed_alone;
    switch (call_->round + (routes_alone ? 1 : 0)) {
      case route_round:
        return route(rows * call_->begin[0] / work_shares, rows * call_->end[0] / work_shares);
      case group_round:
        if (call_->begin[0] != 0) return;
        if (routes_alone) route(0, rows);
        return groups_.sort(choices_, call_->params[group_rows_param], cost_of_weights);
      case gate_round:
        return multiply_share<2>({&mixture_.gate, &mixture_.up}, &ExpertStage::finish_gate);
      default:
        return multiply_share<1>({&mixture_.down}, &ExpertStage::finish_down);
    }
  }

 private:
  /// Takes an expert, and sums whose row is a place in the sorted order.
  template <size_t Count>
  using Finish = void (ExpertStage::*)(int64_t, const Sums<Count>&) const;

  void route(int64_t first, int64_t end) const {
    for (int64_t t = first; t < end; ++t) {
      mixture_.route(t, choices_ + t * mixture_.top_k);
      const float* const x = row(call_->node->args[CK_MOE_INPUT], t);
      store_row(mixture_.gate, t, {0, mixture_.width}, x);
      if (mixture_.up.method != mixture_.gate.method) store_row(mixture_.up, t, {0, mixture_.width}, x);
    }
  }

  void store_row(const Stack& stack, int64_t index, Columns part, const float* values) const {
    const int64_t run = index * stack.runs + part.first / stored_run;
    stack.method->store(values, part.count, shared_ + stack.stored_at + run * stack.method->stored_run_bytes);
  }

  Strip strip_of(const Stack& stack, int64_t rows) const {
    return {static_cast<std::byte*>(call_->workspace) + stack.strip_at, rows, stack.runs};
  }

  // The input is stored by row, and h by its place in the sorted order.
  void gather(const Stack& stack, int64_t first, int64_t rows) const {
    const Strip strip = strip_of(stack, rows);
    for (int64_t r = 0; r < rows; ++r) {
      const int64_t index =
          &stack == &mixture_.down ? first + r : groups_.slot_at(first + r) / mixture_.top_k;
      stack.method->gather(shared_ + stack.stored_at + index * stack.row_bytes(), strip, r);
    }
  }

  template <size_t Count>
  void multiply_share(const std::array<const Stack*, Count>& stacks, Finish<Count> finish) const {
    const int64_t outputs = stacks[0]->tensor->shape[1];
    const int64_t height = std::min(stacks.front()->method->height, stacks.back()->method->height);
    const int64_t row_multiple =
        std::max(stacks.front()->method->row_multiple, stacks.back()->method->row_multiple);
    const auto multiply_group = [&](const ExpertGroup& group, int64_t unit, int64_t end_unit) {
      const int64_t rows_of_sums = round_up(std::min(height, group.rows), row_multiple);
      const int64_t most_units = sums_at_once / (int64_t{Count} * rows_of_sums * unit_columns);
      const int64_t units = ceil_div(end_unit - unit, ceil_div(end_unit - unit, most_units));
      const bool has_several_strips = group.rows > height;
      for (bool gathers = true; unit < end_unit; unit += units, gathers = has_several_strips) {
        const int64_t end = std::min(std::min(unit + units, end_unit) * unit_columns, outputs);
        const Columns wanted{unit * unit_columns, end - unit * unit_columns};
        for (int64_t r = 0; r < group.rows; r += height) {
          const ExpertGroup strip{group.expert, group.first + r, std::min(height, group.rows - r)};
          if (gathers) gather(*stacks.front(), strip.first, strip.rows);
          if (gathers && stacks.back()->method != stacks.front()->method)
            gather(*stacks.back(), strip.first, strip.rows);
          multiply_strip(stacks, strip, wanted, finish);
        }
      }
    };
    groups_.for_each_in_share(call_, ceil_div(outputs, unit_columns), multiply_group);
  }

  template <size_t Count>
  void multiply_strip(const std::array<const Stack*, Count>& stacks, const ExpertGroup& strip, Columns wanted,
                      Finish<Count> finish) const {
    const int64_t width = round_up(wanted.count, unit_columns);
    // One vector more, or the rows of sums would all fall into the same sets of the cache.
    const int64_t stride = int64_t{Count} * width + lanes;
    Sums<Count> sums{strip.first, wanted.first, wanted.count};
    for (size_t w = 0; w < Count; ++w) {
      const Stack& stack = *stacks[w];
      sums.of[w] = static_cast<float*>(call_->workspace) + w * width;
      const auto* const matrix =
          static_cast<const std::byte*>(stack.tensor->data) + strip.expert * stack.matrix_bytes();
      stack.method->multiply({strip_of(stack, strip.rows), stack.tensor, matrix, wanted, sums.of[w], stride});
    }
    for (; sums.row < strip.first + strip.rows; ++sums.row) {
      (this->*finish)(strip.expert, sums);
      for (float*& of_row : sums.of) of_row += stride;
    }
  }

  void add_bias(int arg, int64_t expert, Columns part, float* sums) const {
    if (call_->node->args[arg] == nullptr) return;
    const float* const bias = row(call_->node->args[arg], expert) + part.first;
    sweep(part.count, [&](auto at) { at.store(sums, at.load(sums) + at.load(bias)); });
  }

  void finish_gate(int64_t expert, const Sums<2>& sums) const {
    const Columns part{sums.first, sums.count};
    float* const gate = sums.of[0];
    float* const up = sums.of[1];
    add_bias(CK_MOE_GATE_BIAS, expert, part, gate);
    add_bias(CK_MOE_UP_BIAS, expert, part, up);
    apply_gated_unit(call_->node, gate, up, gate, part.count);
    store_row(mixture_.down, sums.row, part, gate);
  }

  void finish_down(int64_t expert, const Sums<1>& sums) const {
    const float* const values = sums.of[0];
    add_bias(CK_MOE_DOWN_BIAS, expert, {sums.first, sums.count}, sums.of[0]);
    const int64_t slot = groups_.slot_at(sums.row);
    const Vec weight = splat(choices_[slot].weight);
    float* const to =
        reinterpret_cast<float*>(shared_ + mixture_.results_at) + slot * mixture_.width + sums.first;
    sweep(sums.count, [&](auto at) { at.store(to, at.load(values) * weight); });
  }

  const ck_call* call_;
  Mixture mixture_;
  std::byte* shared_;
  ExpertChoice* choices_;
  ExpertGroups groups_;
};

}  // namespace

const char* plan_moe(const ck_host* host, const ck_node* node, ck_kernel_plan* plan,
                     MethodChoice method_for) {
  for (const int arg : {CK_MOE_GATE, CK_MOE_UP, CK_MOE_DOWN}) {
    if (const char* refusal = request_layout(node, plan, arg, *method_for(node->args[arg]->dtype).layout))
      return refusal;
  }
  // A small matrix stays in cache from one group to the next. A large one is read once for several strips.
  const Stack gate(node->args[CK_MOE_GATE], method_for);
  const int64_t group_rows = gate.method->height * (gate.matrix_bytes() <= 2 * host->l2_bytes ? 1 : 4);
  const Mixture mixture(node, method_for, group_rows);
  plan->params[group_rows_param] = group_rows;
  plan->params[results_offset_param] = mixture.results_at;
  plan->shared_bytes = mixture.shared_bytes;
  plan->workspace_bytes = mixture.workspace_bytes;
  plan->stage_items = work_shares;
  plan->stage_rounds = expert_rounds - (mixture.rows <= rows_routed_alone ? 1 : 0);
  plan->tiles[1] = 512;
  return check_experts(host, node, plan);
}

void stage_moe(const ck_call* call, MethodChoice method_for) { ExpertStage(call, method_for).run(); }

void run_moe(const ck_call* call) {
  const auto* args = call->node->args;
  const int64_t top_k = call->node->attrs[CK_MOE_TOP_K]->integer;
  const int64_t width = columns(args[CK_MOE_OUT]);
  const int64_t first = call->begin[1];
  const auto* const results = reinterpret_cast<const float*>(static_cast<const std::byte*>(call->shared) +
                                                             call->params[results_offset_param]);
  for (int64_t t = call->begin[0]; t < call->end[0]; ++t) {
    const float* const of_row = results + t * top_k * width + first;
    const float* const residual = row(args[CK_MOE_RESIDUAL], t);
    float* const out = row(args[CK_MOE_OUT], t) + first;
    sweep(call->end[1] - first, [&](auto at) {
      Vec sum = at.load(of_row);
      for (int64_t i = 1; i < top_k; ++i) sum = sum + at.load(of_row + i * width);
      at.store(out, residual == nullptr ? sum : sum + at.load(residual + first));
    });
  }
}

}  // namespace ck::simd
