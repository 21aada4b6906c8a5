// The rules that ban, force or bias tokens, before one is chosen.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <vector>

#include "text/token.hpp"

namespace ck {

/// Added to the logit of the last token, where the history ends with those before it.
struct SequenceBias {
  std::vector<TokenId> tokens;
  float bias = 0;
};

/// From `start` new tokens on, the end tokens' logits grow by `factor` with each token.
struct LengthPenalty {
  int64_t start = 0;
  double factor = 1;
};

/// Each member is the key of that name in transformers' generation_config.json.
struct TokenRules {
  std::vector<TokenId> eos_token_id;
  std::vector<SequenceBias> sequence_bias;
  double encoder_repetition_penalty = 1;
  int64_t no_repeat_ngram_size = 0;
  int64_t encoder_no_repeat_ngram_size = 0;
  std::vector<std::vector<TokenId>> bad_words_ids;
  int64_t min_length = 0;
  std::optional<int64_t> min_new_tokens;
  std::optional<TokenId> forced_bos_token_id;
  std::vector<TokenId> forced_eos_token_id;
  bool remove_invalid_values = false;
  std::optional<LengthPenalty> exponential_decay_length_penalty;
  std::vector<TokenId> suppress_tokens;
  std::vector<TokenId> begin_suppress_tokens;

  /// Whether none of them can change a logit.
  bool empty() const;
};

/// Where the tokens being generated lie in the history.
struct AnswerBounds {
  int64_t prompt_size = 0;
  int64_t max_tokens = std::numeric_limits<int32_t>::max();
};

/// Makes each of `tokens` less likely, once however often it occurs. `seen` is scratch space.
void penalize(std::span<float> logits, std::span<const TokenId> tokens, double penalty,
              std::vector<bool>& seen);

/// The rules that transformers applies before the repetition penalty, and those after it.
void apply_biases(const TokenRules& rules, std::span<float> logits, std::span<const TokenId> history,
                  AnswerBounds answer, std::vector<bool>& seen);
void apply_bans(const TokenRules& rules, std::span<float> logits, std::span<const TokenId> history,
                AnswerBounds answer);

}  // namespace ck
