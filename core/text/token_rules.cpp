#include "text/token_rules.hpp"

#include <algorithm>
#include <cmath>

#include "support/error.hpp"

namespace ck {
namespace {

using Tokens = std::span<const TokenId>;
using FloatLimits = std::numeric_limits<float>;

bool has_logit(std::span<float> logits, TokenId id) { return id >= 0 && id < std::ssize(logits); }

bool ends_with(Tokens history, Tokens tail) {
  return history.size() >= tail.size() && std::ranges::equal(history.last(tail.size()), tail);
}

/// Whether the last token of `sequence` is all that the history lacks of it.
bool would_complete(Tokens history, Tokens sequence) {
  return ends_with(history, sequence.first(sequence.size() - 1));
}

void ban(std::span<float> logits, Tokens tokens) {
  for (const TokenId id : tokens) {
    if (has_logit(logits, id)) logits[id] = -FloatLimits::infinity();
  }
}

void force(std::span<float> logits, Tokens tokens, std::string_view key) {
  std::ranges::fill(logits, -FloatLimits::infinity());
  for (const TokenId id : tokens) {
    if (!has_logit(logits, id)) fail("{} is {}, but the model has {} tokens", key, id, logits.size());
    logits[id] = 0;
  }
}

void ban_ngrams_of(Tokens source, size_t size, std::span<float> logits, Tokens history) {
  if (size == 0) return;
  for (size_t start = 0; start + size <= source.size(); ++start) {
    const Tokens ngram = source.subspan(start, size);
    if (would_complete(history, ngram)) ban(logits, ngram.last(1));
  }
}

void ban_words(const TokenRules& rules, std::span<float> logits, Tokens history) {
  for (const Tokens word : rules.bad_words_ids) {
    const bool is_end = word.size() == 1 && std::ranges::count(rules.eos_token_id, word.front()) != 0;
    if (!is_end && would_complete(history, word)) ban(logits, word.last(1));
  }
}

void make_finite(std::span<float> logits) {
  for (float& logit : logits) {
    logit = std::isnan(logit) ? 0 : std::clamp(logit, FloatLimits::lowest(), FloatLimits::max());
  }
}

void favour_ending(LengthPenalty penalty, Tokens end_tokens, std::span<float> logits, int64_t new_tokens) {
  if (new_tokens <= penalty.start) return;
  const auto growth = static_cast<float>(
      std::min<double>(std::pow(penalty.factor, new_tokens - penalty.start) - 1, FloatLimits::max()));
  for (const TokenId id : end_tokens) {
    if (has_logit(logits, id) && std::isfinite(logits[id])) logits[id] += std::abs(logits[id]) * growth;
  }
}

}  // namespace

bool TokenRules::empty() const {
  return sequence_bias.empty() && encoder_repetition_penalty == 1 && no_repeat_ngram_size == 0 &&
         encoder_no_repeat_ngram_size == 0 && bad_words_ids.empty() && min_length == 0 && !min_new_tokens &&
         !forced_bos_token_id && forced_eos_token_id.empty() && !remove_invalid_values &&
         !exponential_decay_length_penalty && suppress_tokens.empty() && begin_suppress_tokens.empty();
}

void penalize(std::span<float> logits, Tokens tokens, double penalty, std::vector<bool>& seen) {
  if (penalty == 1) return;
  const auto factor = static_cast<float>(std::min<double>(penalty, FloatLimits::max()));
  seen.assign(logits.size(), false);
  for (const TokenId id : tokens) {
    if (!has_logit(logits, id) || seen[id]) continue;
    seen[id] = true;
    logits[id] = logits[id] < 0 ? logits[id] * factor : logits[id] / factor;
  }
}

void apply_biases(const TokenRules& rules, std::span<float> logits, Tokens history, AnswerBounds answer,
                  std::vector<bool>& seen) {
  for (const auto& [tokens, bias] : rules.sequence_bias) {
    if (has_logit(logits, tokens.back()) && would_complete(history, tokens)) logits[tokens.back()] += bias;
  }
  penalize(logits, history.first(answer.prompt_size), 1 / rules.encoder_repetition_penalty, seen);
}

void apply_bans(const TokenRules& rules, std::span<float> logits, Tokens history, AnswerBounds answer) {
  const int64_t length = std::ssize(history);
  const int64_t new_tokens = length - answer.prompt_size;
  ban_ngrams_of(history, rules.no_repeat_ngram_size, logits, history);
  ban_ngrams_of(history.first(answer.prompt_size), rules.encoder_no_repeat_ngram_size, logits, history);
  ban_words(rules, logits, history);
  if (rules.min_new_tokens ? new_tokens < *rules.min_new_tokens : length < rules.min_length) {
    ban(logits, rules.eos_token_id);
  }
  if (rules.forced_bos_token_id && length == 1) {
    force(logits, {&*rules.forced_bos_token_id, 1}, "forced_bos_token_id");
  }
  if (!rules.forced_eos_token_id.empty() && new_tokens == answer.max_tokens - 1) {
    force(logits, rules.forced_eos_token_id, "forced_eos_token_id");
  }
  if (rules.remove_invalid_values) make_finite(logits);
  if (rules.exponential_decay_length_penalty) {
    favour_ending(*rules.exponential_decay_length_penalty, rules.eos_token_id, logits, new_tokens);
  }
  ban(logits, rules.suppress_tokens);
  const int64_t forced_tokens = rules.forced_bos_token_id && answer.prompt_size == 1 ? 1 : 0;
  if (new_tokens == forced_tokens) ban(logits, rules.begin_suppress_tokens);
}

}  // namespace ck
