// The rows' choices, sorted by expert, and how the work on them is shared out.
#pragma once

#include <algorithm>
#include <span>

#include "sdk/experts.hpp"

namespace ck::simd {

/// The extent of the loop of `stage`. How much there is to do depends on the routing, so a range of these
/// items stands for that share of a round's work.
inline constexpr int64_t work_shares = 1 << 14;

/// Choices of one expert that pass over its weights together.
struct ExpertGroup {
  int64_t expert;
  /// Their places in the sorted order.
  int64_t first;
  int64_t rows;
  /// Of one column of all the groups before it.
  int64_t cost_before;
};

/// It lies in shared scratch. A choice is known by its slot, row * top_k + its place among the row's.
class ExpertGroups {
 public:
  ExpertGroups(const sdk::Experts& experts, std::byte* memory)
      : slots_(experts.rows * experts.top_k),
        experts_(experts.count),
        count_(reinterpret_cast<int64_t*>(memory)),
        order_(count_ + 1),
        ends_(order_ + slots_),
        groups_(reinterpret_cast<ExpertGroup*>(ends_ + experts_)) {}

  static int64_t bytes(const sdk::Experts& experts, int64_t group_rows) {
    const int64_t slots = experts.rows * experts.top_k;
    const int64_t most_groups = std::min(slots, experts.count) + slots / group_rows;
    return (1 + slots + experts.count) * int64_t{sizeof(int64_t)} +
           (most_groups + 1) * int64_t{sizeof(ExpertGroup)};
  }

  /// Fetching and unpacking a weight takes as long as using it for `cost_of_weights` rows.
  void sort(const sdk::ExpertChoice* choices, int64_t group_rows, int64_t cost_of_weights) const {
    std::fill_n(ends_, experts_, 0);
    for (int64_t slot = 0; slot < slots_; ++slot) {
      if (choices[slot].expert != sdk::no_expert) ++ends_[choices[slot].expert];
    }
    int64_t count = 0;
    int64_t cost = 0;
    for (int64_t expert = 0, first = 0; expert < experts_; ++expert) {
      const int64_t end = first + ends_[expert];
      ends_[expert] = first;
      while (first < end) {
        const int64_t rows = std::min(group_rows, end - first);
        groups_[count++] = {expert, first, rows, cost};
        first += rows;
        cost += rows + cost_of_weights;
      }
    }
    groups_[count] = {.cost_before = cost};
    *count_ = count;
    for (int64_t slot = 0; slot < slots_; ++slot) {
      if (choices[slot].expert != sdk::no_expert) order_[ends_[choices[slot].expert]++] = slot;
    }
  }

  int64_t places() const { return ends_[experts_ - 1]; }
  int64_t slot_at(int64_t place) const { return order_[place]; }

  /// Each group has `units` of columns, and all lie in one line, in the order of their weights in memory.
  /// Calls `visit(group, first unit, end unit)` for the stretch of it that the call's share pays for.
  void for_each_in_share(const ck_call* call, int64_t units, const auto& visit) const {
    if (*count_ == 0) return;
    const int64_t total = groups_[*count_].cost_before * units;
    const int64_t low = total * call->begin[0] / work_shares;
    const int64_t high = total * call->end[0] / work_shares;
    const ExpertGroup* group =
        std::ranges::upper_bound(groups_, groups_ + *count_, low / units, {}, &ExpertGroup::cost_before) - 1;
    for (; group->cost_before * units < high; ++group) {
      const int64_t cost = group[1].cost_before - group->cost_before;
      const auto unit_at = [&](int64_t spent) {
        return std::clamp<int64_t>((spent - group->cost_before * units + cost / 2) / cost, 0, units);
      };
      if (unit_at(low) < unit_at(high)) visit(*group, unit_at(low), unit_at(high));
    }
  }

 private:
  int64_t slots_;
  int64_t experts_;
  int64_t* count_;
  int64_t* order_;
  int64_t* ends_;
  ExpertGroup* groups_;
};

}  // namespace ck::simd
