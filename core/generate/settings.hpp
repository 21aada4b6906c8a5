// What a request asks for, and what the model's authors recommend for the rest.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "language/language.hpp"
#include "text/sampling_options.hpp"
#include "text/token_rules.hpp"

namespace ck {

struct Prompt {
  std::vector<TokenId> tokens;
  /// The answer is then a reply of its own. Otherwise it goes on from the prompt, and keeps a leading space.
  bool is_chat = false;
};

/// What is absent comes from the model's generation settings.
struct RequestSettings {
  static constexpr int64_t max_top_logprobs = 20;

  std::optional<int64_t> max_tokens;
  std::optional<double> temperature;
  std::optional<int64_t> top_k;
  std::optional<double> top_p;
  std::optional<double> min_p;
  std::optional<double> repetition_penalty;
  /// Random if absent.
  std::optional<uint64_t> seed;
  double presence_penalty = 0;
  double frequency_penalty = 0;
  std::vector<SequenceBias> logit_bias;
  /// The text ends before the first of these.
  std::vector<std::string> stop;
  bool ignore_eos = false;

  bool logprobs = false;
  bool prompt_logprobs = false;
  /// How many of the likeliest tokens come with each log-probability.
  int64_t top_logprobs = 0;
};

/// What the authors recommend, with the seed left at 0.
SamplingOptions sampling_of(const GenerationConfig& config);
SamplingOptions sampling_of(const GenerationConfig& config, const RequestSettings& settings);
/// The authors' rules, for which the end tokens are all that stop the model.
TokenRules rules_of(const Language& language);
/// The most tokens of an answer. Fails if the model's own limit leaves none.
int64_t max_tokens_of(const GenerationConfig& config, const RequestSettings& settings, const Prompt& prompt);

}  // namespace ck
