// What a request asks for, and what the model's authors recommend for the rest.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "language/language.hpp"
#include "language/reply_formats.hpp"
#include "text/sampling_options.hpp"
#include "text/token_rules.hpp"

namespace ck {

struct Prompt {
  std::vector<TokenId> tokens;
  /// The answer is then a reply of its own. Otherwise it goes on from the prompt, and keeps a leading space.
  bool is_chat = false;
  /// Of a chat: where its template leaves the reply, and whether that goes on from the last message.
  ReplyStart start = ReplyStart::fresh;
  bool continues = false;
  /// The tokens of an earlier request that ran out of context, from which this one goes on. They are the
  /// start of its result, and count towards its `max_tokens`.
  std::vector<TokenId> answer_so_far = {};
};

/// A request's tools, tool choice and schema, ready for use. read_request() makes it.
struct ReplyPlan;

/// What is absent comes from the model's generation settings.
struct RequestSettings {
  static constexpr int64_t max_top_logprobs = 20;
  /// The prefix cache keeps a copy with each text.
  static constexpr size_t max_salt_bytes = 1024;
  /// As `max_tokens`, it leaves the model's own limit and the usual one aside.
  static constexpr int64_t rest_of_context = INT32_MAX;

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

  /// A JSON Schema for the answer. read_request() takes it where a request has no `response_format`.
  std::optional<Json> schema;
  /// Null if there is neither a tool nor a schema.
  std::shared_ptr<const ReplyPlan> plan;
  /// After so many tokens of reasoning, its end is written for the model.
  std::optional<int64_t> reasoning_budget;
  /// Tokens that much of the answer is expected to repeat.
  std::vector<TokenId> prediction;
  /// Only requests with the same salt share cached prefixes.
  std::string cache_salt;

  bool logprobs = false;
  bool prompt_logprobs = false;
  /// How many of the likeliest tokens come with each log-probability.
  int64_t top_logprobs = 0;
};

struct PreparedRequest {
  Prompt prompt;
  RequestSettings settings;
};

/// The prompt alone is more than the context holds.
class PromptTooLong : public Error {
 public:
  using Error::Error;
};

struct ModelSizes {
  int64_t vocab = 0;
  /// The most tokens of a request with its answer, and the most that the model allows for that.
  int64_t context = 0;
  int64_t window = 0;
};

/// The refusals that depend on the model's sizes, as Generator::submit() makes them. Any thread may call it.
void check_request(const Prompt& prompt, const RequestSettings& settings, const ModelSizes& sizes);

/// What the authors recommend, with the seed left at 0.
SamplingOptions sampling_of(const GenerationConfig& config);
SamplingOptions sampling_of(const GenerationConfig& config, const RequestSettings& settings);
/// The authors' rules, for which the end tokens are all that stop the model.
TokenRules rules_of(const Language& language);
/// The most tokens of an answer. Fails if the model's own limit leaves none.
int64_t max_tokens_of(const GenerationConfig& config, const RequestSettings& settings, const Prompt& prompt);

}  // namespace ck
