#pragma once

#include <cstdint>
#include <exception>
#include <optional>
#include <span>
#include <string_view>

namespace ck {

/// One request, as the scheduler sees it: tokens in, and a choice for each row of logits. Its functions are
/// called within Scheduler::step() and cancel(), and must not call the scheduler. The spans that they get
/// last until they return. What one of them throws ends this job alone.
class Job {
 public:
  enum class Reason {
    /// choose() gave no token.
    done,
    /// The tokens fill the context. The last one that choose() gave was not computed.
    context,
    cancelled,
    failed,
  };
  struct Ending {
    Reason reason = Reason::done;
    /// For Reason::failed.
    std::exception_ptr error;
    /// The prompt's tokens that were in the cache when the job first started.
    int64_t cached = 0;
    /// Drafted tokens that were computed, and those of them that choose() then gave.
    int64_t drafted = 0;
    int64_t accepted = 0;
  };

  virtual ~Job() = default;

  /// Read once, by Scheduler::submit().
  virtual std::span<const int32_t> prompt() const = 0;
  /// So is this. Such a job computes its whole prompt, whatever the cache holds.
  virtual bool wants_prompt_logits() const { return false; }
  /// And this: later prompts will hold all of this one and more, so its snapshot belongs at its very end.
  virtual bool prompt_will_grow() const { return false; }
  /// Jobs share what the cache holds only if their salts are equal. It must not change.
  virtual std::string_view cache_salt() const { return {}; }
  /// The logits that follow the prompt's token at `position`: once for each and in order, the last too.
  virtual void take_prompt_logits(int64_t /*position*/, std::span<const float> /*logits*/) {}
  /// After each step that has computed a piece of the prompt: how much of it the cache now holds.
  virtual void note_progress(int64_t /*tokens*/) {}

  /// The token that follows `tokens`, which are the prompt and all that were chosen, or nothing to end the
  /// job. It is called once for each position and in order, whatever is drafted or computed again. A last
  /// token needs no step: keep it, and give nothing.
  virtual std::optional<int32_t> choose(std::span<const int32_t> tokens, std::span<const float> logits) = 0;
  /// Writes guesses at what follows `tokens` to the start of `room`, and returns their count. The room
  /// shrinks as the batch fills, and with none there is no call. The next calls of choose() tell how many
  /// were right.
  virtual size_t draft(std::span<const int32_t> /*tokens*/, std::span<int32_t> /*room*/) { return 0; }

  /// The last call, and made once. It must not throw.
  virtual void end(const Ending& ending) = 0;
};

}  // namespace ck
