// How far one model's predictions are from another's.
#pragma once

#include "generate/perplexity.hpp"

namespace ck {

struct Divergence {
  /// The Kullback-Leibler divergence from the original at a token, in nats: its mean, and that mean's error.
  double mean = 0;
  double standard_error = 0;
  /// The share of the tokens at which both have the same likeliest one.
  double same_top = 0;
  Perplexity perplexity;
  double original_perplexity = 0;
};

/// Scores the tokens that measure_perplexity does, in windows of the shorter context. It holds one step's
/// logits of each model. Fails unless their vocabularies are of one size.
Divergence measure_divergence(Sequence& original, Sequence& other, std::span<const int32_t> tokens,
                              std::optional<int32_t> start);

}  // namespace ck
