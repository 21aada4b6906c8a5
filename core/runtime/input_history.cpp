#include "runtime/input_history.hpp"

#include <algorithm>
#include <set>

#include "support/error.hpp"

namespace ck {

void InputHistory::make_way_for(const Program& program) {
  std::set<std::string_view> slot_inputs;
  bool can_rewind = true;
  bool can_restart = true;
  for (const PlannedNode& node : program.plan().nodes) {
    if (!node.op.has_state()) continue;
    const std::optional<size_t> arg = node.op.slot_arg();
    if (arg) slot_inputs.insert(node.op.operands[*arg]->buffer);
    can_rewind = can_rewind && arg;
    can_restart = can_restart && (arg || node.op.spec->state == StateKind::by_sequence);
  }
  const auto slots =
      as_span<const int32_t>(program.buffer(slot_inputs.size() == 1 ? *slot_inputs.begin() : ""));
  const auto is_gap = [](int64_t slot, int64_t next) { return next != slot + 1; };
  if (slots.empty() || std::ranges::adjacent_find(slots, is_gap) != slots.end()) {
    in_order_ = false;
  } else {
    first_slot_ = slots.front();
    const bool follows = can_rewind ? first_slot_ <= end_slot_ : first_slot_ == end_slot_;
    in_order_ = (in_order_ && follows) || (can_restart && first_slot_ == 0);
    end_slot_ = first_slot_ + std::ssize(slots);
  }
  while (!steps_.empty() && (!in_order_ || steps_.back().first_slot >= first_slot_)) steps_.pop_back();
}

void InputHistory::add(const ByName<Tensor>& inputs) {
  has_past_ = true;
  if (in_order_) steps_.push_back({first_slot_, inputs});
}

std::deque<ByName<Tensor>> InputHistory::take() {
  if (has_past_ && !in_order_) {
    fail(
        "keys or values are beyond fp16's range, and the cache cannot be made again, as the positions of the "
        "runs did not follow one another; start again from position 0");
  }
  std::deque<ByName<Tensor>> all;
  for (Step& step : steps_) all.push_back(std::move(step.inputs));
  steps_.clear();
  return all;
}

}  // namespace ck
