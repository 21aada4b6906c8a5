// A Trainer takes the same number of tokens in every call, so samples are laid side by side.
#pragma once

#include <span>
#include <vector>

#include "train/data/sample.hpp"

namespace ck {

/// Few batches of `tokens` tokens that hold all the samples. Their count is a multiple of `ranks`.
std::vector<Batch> fill_batches(std::span<const Sample> samples, int64_t tokens, int ranks);

struct BatchSize {
  int64_t tokens = 0;
  /// The share of them that is not padding.
  double filled = 0;
};

/// The length from `least` to `most` that takes the least time for steps with samples of these sizes.
BatchSize choose_batch_size(std::span<const std::vector<int64_t>> steps, int64_t least, int64_t most,
                            int ranks);

}  // namespace ck
