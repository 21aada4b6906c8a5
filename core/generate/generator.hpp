#pragma once

#include <memory>
#include <optional>

#include "generate/draft_model.hpp"
#include "generate/request.hpp"
#include "generate/scheduler.hpp"

namespace ck {

struct GeneratorOptions {
  SchedulerOptions scheduling;
  /// Whether to draft from the context. By default it does where that cannot change a logit.
  std::optional<bool> ngrams;
  std::optional<TextModel> draft;
};

inline constexpr int64_t default_parallel = 16;
inline constexpr int64_t max_parallel = 256;

/// Answers requests to one model, many in each step. One thread uses it at a time.
class Generator {
 public:
  Generator(TextModel model, const GeneratorOptions& options);
  Generator(const Generator&) = delete;
  Generator& operator=(const Generator&) = delete;

  /// For its sizes, plans and profiles, and to cancel.
  Scheduler& scheduler() { return scheduler_; }
  void load_weights();

  /// Fails, and leaves nothing behind, on a request that cannot be answered. `context` may hold this one to
  /// fewer tokens than the scheduler's.
  std::shared_ptr<const Request> submit(Prompt prompt, const RequestSettings& settings,
                                        RequestListener listener = {}, int64_t context = 0);
  /// As Scheduler::step().
  bool step();

 private:
  std::unique_ptr<Drafter> new_drafter(const std::string& cache_salt);

  TextModel model_;
  int64_t parallel_;
  /// The requests that were open when this step began.
  int64_t batch_ = 0;
  std::optional<bool> ngrams_;
  /// The scheduler's jobs refer to it.
  std::optional<DraftModel> draft_;
  Scheduler scheduler_;
};

/// Warns of the model's generation settings that requests do not apply.
void warn_of_unapplied(const Language& language);

}  // namespace ck
