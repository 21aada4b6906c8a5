#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "generate/constraint.hpp"
#include "generate/drafter.hpp"
#include "generate/job.hpp"
#include "generate/prediction_drafter.hpp"
#include "generate/reasoning_budget.hpp"
#include "generate/settings.hpp"
#include "language/reply.hpp"
#include "language/reply_stream.hpp"
#include "text/log_probabilities.hpp"
#include "text/sampler.hpp"
#include "text/stop_strings.hpp"

namespace ck {

/// `tool_calls` takes the place of `stop` in a reply that has calls. They are then whole.
enum class Finish { stop, length, context, interrupted, tool_calls };
std::string_view name_of(Finish finish);

/// What a request has come to so far. Its lists and its text only grow.
struct Generation : Reply {
  std::vector<TokenId> prompt;
  /// The new tokens, with the stop token if one came. `text` leaves that out.
  std::vector<TokenId> tokens;
  /// If they were asked for: one for each new token, and one for each of the prompt's but the first.
  std::optional<std::vector<TokenScore>> scores;
  std::optional<std::vector<TokenScore>> prompt_scores;
  uint64_t seed = 0;

  /// The rest is known once it has ended.
  bool ended = false;
  Finish finish = Finish::length;
  /// Set if it has failed, in place of `finish`.
  std::exception_ptr error;
  /// As in Job::Ending.
  int64_t cached = 0;
  int64_t drafted = 0;
  int64_t accepted = 0;
  /// Tokens of the request's prediction that were drafted and then came, and those that did not.
  int64_t accepted_prediction = 0;
  int64_t rejected_prediction = 0;
  double prefill_seconds = 0;
  double decode_seconds = 0;
};

/// Each may be empty. They are called within a step.
struct RequestListener {
  /// Gets how many of the prompt's tokens have been read.
  std::function<void(int64_t)> on_progress;
  /// Gets the logits of each token of the prompt.
  std::function<void(std::span<const float>)> on_prompt_logits;
};

/// Turns one prompt's logits into tokens and text, and knows when to stop.
class Request final : public Job {
 public:
  struct Surroundings {
    /// The most tokens, with the prompt.
    int64_t context = 0;
    /// Null for no speculation.
    std::unique_ptr<Drafter> drafter;
    /// What a draft would cost in this step.
    std::function<DraftBudget()> draft_budget;
  };

  /// Fails on settings that cannot be applied. The language must outlive it.
  Request(const Language& language, Prompt prompt, const RequestSettings& settings, Surroundings surroundings,
          RequestListener listener);

  const Generation& result() const { return result_; }

  std::span<const TokenId> prompt() const override { return whole_; }
  std::string_view cache_salt() const override { return cache_salt_; }
  bool wants_prompt_logits() const override { return result_.prompt_scores || listener_.on_prompt_logits; }
  void take_prompt_logits(int64_t position, std::span<const float> logits) override;
  void note_progress(int64_t tokens) override;
  std::optional<TokenId> choose(std::span<const TokenId> tokens, std::span<const float> logits) override;
  size_t draft(std::span<const TokenId> tokens, std::span<TokenId> room) override;
  void end(const Ending& ending) override;

 private:
  using Clock = std::chrono::steady_clock;

  void start_reply(const Language& language, const Prompt& prompt, const RequestSettings& settings);
  TokenId next_token(std::span<const float> logits);
  /// Both give the reason to end, if there is one.
  std::optional<Finish> take(TokenId token);
  std::optional<Finish> limit_reached() const;
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

  Generation result_;
  Surroundings surroundings_;
  RequestListener listener_;
  AnswerBounds answer_;
  int64_t top_logprobs_;
  std::optional<double> max_seconds_;
  std::vector<TokenId> stop_ids_;
  std::string cache_salt_;
  /// The prompt and the answer.
  std::vector<TokenId> whole_;
  /// They have buffers of the vocabulary's size, so they go when the request ends.
  std::optional<Sampler> sampler_;
  std::optional<Constraint> constraint_;
  std::optional<PredictionDrafter> prediction_;
  std::optional<ReplyStream> stream_;
  std::optional<ReasoningBudget> reasoning_budget_;
  std::optional<StopStrings> model_stops_;
  Clock::time_point start_ = Clock::now();
};

}  // namespace ck
