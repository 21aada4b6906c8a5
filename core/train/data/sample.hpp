#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "text/token.hpp"
#include "train/step/trainer.hpp"

namespace ck {

/// One sequence as the model reads it. It ends at the last token that has a label.
struct Sample {
  std::vector<TokenId> tokens;
  /// The token that should follow each one, or Batch::no_label.
  std::vector<TokenId> labels;
  /// Its masks of dropout follow from this, wherever it lies in a batch.
  uint64_t key = 0;

  /// `targets` is as transformers has labels: beside each token, and not beside the one before it.
  static Sample of(std::span<const TokenId> tokens, std::span<const TokenId> targets) {
    while (!targets.empty() && targets.back() == Batch::no_label) targets = targets.first(targets.size() - 1);
    if (targets.empty()) return {};
    tokens = tokens.first(targets.size() - 1);
    return {{tokens.begin(), tokens.end()}, {targets.begin() + 1, targets.end()}};
  }

  int64_t size() const { return std::ssize(tokens); }
  int64_t labelled() const { return size() - std::ranges::count(labels, Batch::no_label); }
};

/// What a batch counts: one sequence, or the several that some templates make of one chat.
using Example = std::vector<Sample>;

}  // namespace ck
