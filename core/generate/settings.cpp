#include "generate/settings.hpp"

#include <algorithm>
#include <random>

namespace ck {

void check_request(const Prompt& prompt, const RequestSettings& settings, const ModelSizes& sizes) {
  if (prompt.tokens.empty()) fail("the prompt is empty");
  const int64_t size = std::ssize(prompt.tokens) + std::ssize(prompt.answer_so_far);
  if (size > sizes.context) {
    throw PromptTooLong(fmt::format("the prompt has {} tokens, but the context holds {}, of the model's {}",
                                    size, sizes.context, sizes.window),
                        size <= sizes.window ? Remedy::lengthen_context : Remedy::none);
  }
  for (const TokenId token : prompt.tokens) {
    if (token < 0 || token >= sizes.vocab)
      fail("input 'tokens' holds {}, but the model takes 0 to {}", token, sizes.vocab - 1);
  }
  for (const SequenceBias& bias : settings.logit_bias) {
    if (bias.tokens.back() >= sizes.vocab)
      fail("logit_bias has token {}, but the model has only {}", bias.tokens.back(), sizes.vocab);
  }
}

SamplingOptions sampling_of(const GenerationConfig& config) {
  return {.temperature = config.do_sample ? config.temperature : 0,
          .top_k = config.top_k,
          .top_p = config.top_p,
          .min_p = config.min_p,
          .top_h = config.top_h,
          .typical_p = config.typical_p,
          .epsilon_cutoff = config.epsilon_cutoff,
          .eta_cutoff = config.eta_cutoff,
          .repetition_penalty = config.repetition_penalty,
          .penalty_last_n = config.penalty_last_n};
}

SamplingOptions sampling_of(const GenerationConfig& config, const RequestSettings& settings) {
  const bool samples = config.do_sample || settings.top_k || settings.top_p || settings.min_p;
  SamplingOptions sampling = sampling_of(config);
  sampling.temperature = settings.temperature.value_or(samples ? config.temperature : 0);
  sampling.top_k = settings.top_k.value_or(config.top_k);
  sampling.top_p = settings.top_p.value_or(config.top_p);
  sampling.min_p = settings.min_p.value_or(config.min_p);
  sampling.repetition_penalty = settings.repetition_penalty.value_or(config.repetition_penalty);
  sampling.seed = settings.seed ? *settings.seed : std::random_device()();
  sampling.presence_penalty = settings.presence_penalty;
  sampling.frequency_penalty = settings.frequency_penalty;
  return sampling;
}

TokenRules rules_of(const Language& language) {
  TokenRules rules = language.config().rules;
  rules.eos_token_id = language.stop_ids();
  std::ranges::sort(rules.eos_token_id);
  rules.eos_token_id.erase(std::ranges::unique(rules.eos_token_id).begin(), rules.eos_token_id.end());
  return rules;
}

int64_t max_tokens_of(const GenerationConfig& config, const RequestSettings& settings, const Prompt& prompt) {
  // A chat model ends its own turn and a schema its value, but a plain continuation seldom ends.
  constexpr int64_t default_continuation = 256;
  if (settings.max_tokens) return *settings.max_tokens;
  const bool ends = prompt.is_chat || settings.plan;
  return config.max_tokens_after(std::ssize(prompt.tokens))
      .value_or(ends ? RequestSettings::rest_of_context : default_continuation);
}

}  // namespace ck
