// A Trainer has a plan for each length of batch, so samples are laid side by side in batches of few lengths.
#pragma once

#include <span>
#include <vector>

#include "train/data/sample.hpp"

namespace ck {

/// The lengths that a run's batches may have.
class BatchLengths {
 public:
  /// For samples of up to `longest` tokens. A batch has at most the room of `count` such samples.
  BatchLengths(int64_t longest, int64_t count);
  /// One length for all batches.
  static BatchLengths only(int64_t tokens);

  /// The least that holds so many tokens.
  int64_t holding(int64_t tokens) const;
  /// Only a longer sample makes a longer batch than this.
  int64_t usual() const { return usual_; }
  int64_t most() const { return std::max(usual_, longest_); }

 private:
  int64_t longest_;
  int64_t usual_;
  bool is_fixed_ = false;
};

/// Batches that hold all the samples and take little time, if they are dealt out to the ranks in turn.
/// Their count is a multiple of `ranks`. They follow from the arguments alone.
std::vector<Batch> fill_batches(std::span<const Sample> samples, const BatchLengths& lengths, int ranks);

}  // namespace ck
