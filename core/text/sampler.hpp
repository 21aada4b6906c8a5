#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "text/sampling_options.hpp"
#include "text/shortlist.hpp"
#include "text/token_rules.hpp"

namespace ck {

/// Chooses the next token. A seed gives the same tokens on every machine. Only the first call allocates.
/// Each call takes one random number, which depends on the seed and on the count of calls alone.
class Sampler {
 public:
  explicit Sampler(const SamplingOptions& options, TokenRules rules = {});

  /// `history` is the prompt and the answer so far.
  TokenId sample(std::span<const float> logits, std::span<const TokenId> history, AnswerBounds answer = {});

 private:
  /// The vocabulary is handled in blocks, so that those with no likely token can be passed over.
  static constexpr size_t block_size = 64;

  void adjust(std::span<const TokenId> history, AnswerBounds answer);
  void penalize_answer(std::span<const TokenId> answer);
  const float* block(size_t index) const;
  TokenId find_best();
  float lowest_candidate(float best);
  float kth_largest(size_t k);
  double weigh(float best, float lowest);
  TokenId draw(double mass);
  double keep_better_than(TokenId id);
  double next_uniform();

  SamplingOptions options_;
  TokenRules rules_;
  /// The filters, if a shortlist applies them. `options_` then has none.
  std::optional<SamplingOptions> shortlisted_;
  Shortlist shortlist_;
  uint64_t calls_ = 0;
  uint64_t random_ = 0;
  std::span<const float> logits_;
  std::array<float, block_size> last_block_{};  ///< Padded with minus infinity.
  std::vector<float> adjusted_;
  std::vector<bool> penalized_;
  std::vector<float> weights_;  ///< The best token has 1. Valid in the blocks that have mass.
  std::vector<float> block_maxima_;
  std::vector<float> block_masses_;
};

}  // namespace ck
