#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "text/token.hpp"

namespace ck {

/// These mean what they do in transformers, and apply in its order: the penalty, the temperature,
/// top_k, top_p, min_p.
struct SamplingOptions {
  double temperature = 0;  ///< 0 takes the first of the largest logits.
  int64_t top_k = 0;       ///< 0 keeps all.
  double top_p = 1;
  double min_p = 0;
  double repetition_penalty = 1;
  uint64_t seed = 0;
};

/// Chooses the next token. A seed gives the same tokens on every machine. Only the first call allocates.
class Sampler {
 public:
  explicit Sampler(const SamplingOptions& options);

  /// `history` holds the tokens that the repetition penalty applies to.
  TokenId sample(std::span<const float> logits, std::span<const TokenId> history);

 private:
  /// The vocabulary is handled in blocks, so that those with no likely token can be passed over.
  static constexpr size_t block_size = 64;

  std::span<const float> penalize(std::span<const float> logits, std::span<const TokenId> history);
  const float* block(size_t index) const;
  TokenId find_best();
  float lowest_candidate(float best);
  float kth_largest(size_t k);
  double weigh(float best, float lowest);
  TokenId draw(double mass);
  double keep_better_than(TokenId id);
  double next_uniform();

  SamplingOptions options_;
  uint64_t draws_ = 0;
  std::span<const float> logits_;
  std::array<float, block_size> last_block_{};  ///< Padded with minus infinity.
  std::vector<float> penalized_;
  std::vector<float> weights_;  ///< The best token has 1. Valid in the blocks that have mass.
  std::vector<float> block_maxima_;
  std::vector<float> block_masses_;
};

}  // namespace ck
