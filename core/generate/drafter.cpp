#include "generate/drafter.hpp"

#include <algorithm>
#include <array>

namespace ck {
namespace {

/// In steps of one row. The first few rows hide behind the reading of the weights.
double step_cost(int64_t rows) {
  constexpr std::array<double, 4> first{1, 1.15, 1.375, 1.6};
  constexpr double further_row = 0.35;
  const int64_t listed = std::min(rows, std::ssize(first));
  return first.at(listed - 1) + further_row * static_cast<double>(rows - listed);
}

}  // namespace

DraftBudget::DraftBudget(int64_t batch, bool is_recurrent)
    : batch_(std::max<int64_t>(batch, 1)),
      is_recurrent_(is_recurrent),
      rows_(batch_),
      expected_tokens_(static_cast<double>(rows_)) {}

// The time that recurrent state adds to the next token of the draft.
double DraftBudget::setback(double chance) const {
  if (!is_recurrent_) return 0;
  constexpr double snapshot_cost = 0.1;
  const double replay = step_cost(rows_ + 1) - step_cost(batch_);
  return (rows_ == batch_ ? snapshot_cost : 0) + all_right_ * (1 - chance) * replay;
}

bool DraftBudget::pays(double chance, double effort) const {
  // In tokens. The chances are estimates, and on some CPUs a row costs more.
  constexpr double margin = 0.15;
  const double time = step_cost(rows_ + 1) - step_cost(rows_) + effort + setback(chance);
  return all_right_ * chance > time * expected_tokens_ / step_cost(rows_) + margin;
}

void DraftBudget::add(double chance) {
  ++rows_;
  all_right_ *= chance;
  expected_tokens_ += all_right_;
}

}  // namespace ck
