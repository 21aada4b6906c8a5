#pragma once

#include <ctime>
#include <functional>
#include <optional>

#include "host/ranks.hpp"
#include "train/data/feed.hpp"
#include "train/run/schedule.hpp"
#include "train/start/base_model.hpp"

namespace ck {

/// How the steps are computed. None of it is recorded in a checkpoint.
struct Resources {
  BackendSet backends;
  int threads = 0;
  bool recompute = false;
  /// Asked between batches whether to stop.
  std::function<bool()> interrupted = [] { return false; };
  /// Gets the plan of the backward graph, unless it is empty.
  std::function<void(const Plan&)> explain;
  Profile* profile = nullptr;
};

/// Names and values that must agree for two runs to be the same one.
using Identity = std::vector<std::pair<std::string, std::string>>;

struct StepResult {
  /// The mean over the labelled tokens.
  double loss = 0;
  double gradient_norm = 0;
  int64_t tokens = 0;
  int64_t labelled_tokens = 0;
};

/// A model, its data and its optimiser: the steps of a run, on all ranks together.
class Learner {
 public:
  /// Checks the data. `now` is the date for chat templates.
  Learner(BaseModel base, TrainingSettings settings, Resources resources, Ranks& ranks, std::time_t now);

  const BaseModel& base() const { return base_; }
  const std::optional<Lora>& lora() const { return lora_; }
  const Feed& feed() const { return feed_; }
  const Schedule& schedule() const { return schedule_; }
  Identity identity() const;
  /// Whether the validation loss is due after `steps` steps.
  bool validates_after(int64_t steps) const;

  /// Loads the model for batches of this length, or with 0 of the best. Returns the length.
  /// What follows needs it. A second call loads nothing.
  int64_t load(int64_t batch_tokens);
  Trainer& trainer() { return *trainer_; }

  /// Both give nothing if any rank is interrupted or cannot read its data, and fail on a result that is not
  /// finite.
  std::optional<StepResult> compute_gradients(int64_t step);
  std::optional<double> validation_loss();
  void update(int64_t step, const StepResult& result);
  /// Fails if it was the data that stopped them. It waits for all ranks, so the leader can save first.
  void report_data_failure();

 private:
  /// The sum over all ranks, unless any has stopped.
  std::optional<double> total(double value, bool stopped);
  int64_t validation_interval() const;
  bool must_stop() const { return resources_.interrupted() || !data_failure_.empty(); }
  /// A failure gives no samples, and is kept for later.
  std::vector<Sample> read(const std::function<std::vector<Sample>()>& samples);

  BaseModel base_;
  TrainingSettings settings_;
  Resources resources_;
  Ranks& ranks_;
  std::optional<Lora> lora_;
  Feed feed_;
  Schedule schedule_;
  int64_t batch_tokens_ = 0;
  std::optional<Trainer> trainer_;
  std::string data_failure_;
};

}  // namespace ck
