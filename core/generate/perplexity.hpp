#pragma once

#include <optional>
#include <span>

#include "runtime/sequence.hpp"

namespace ck {

struct Perplexity {
  double value = 0;
  int64_t windows = 0;
  int64_t window_tokens = 0;
  int64_t scored_tokens = 0;
};

/// Cuts `tokens` into windows of the sequence's context, drops a shorter rest, and scores the second
/// half of each window, as llama.cpp does. A text shorter than the context is one window.
/// `start`, if given, takes the place of each window's first token.
Perplexity measure_perplexity(Sequence& sequence, std::span<const int32_t> tokens,
                              std::optional<int32_t> start);

}  // namespace ck
