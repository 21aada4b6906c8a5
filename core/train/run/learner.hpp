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
  /// If not, it is chosen when memory needs it.
  bool recompute = false;
  /// Asked between batches whether to stop.
  std::function<bool()> interrupted = [] { return false; };
  /// Gets the plan of the backward graph, unless it is empty.
  std::function<void(const Plan&)> explain;
  Profile* profile = nullptr;
};

/// Names and values that must agree for two runs to be the same one.
using Identity = std::vector<std::pair<std::string, std::string>>;

/// The format puts two dashes before a setting, to tell it from a digest or a count.
inline std::string setting_key(std::string_view name) { return std::string(2, '-').append(name); }

/// What a run will take of one rank.
struct RunEstimate {
  int64_t memory_bytes = 0;
  /// Of all its steps, without validation.
  double seconds = 0;
  bool recompute = false;
  bool fits = true;
};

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
  /// In place of the one that the settings give.
  void follow(const Schedule& schedule) { schedule_ = schedule; }
  Identity identity() const;
  /// Whether the validation loss is due after `steps` steps.
  bool validates_after(int64_t steps) const;

  /// From the plans and a short measurement of this machine. It loads no weights.
  RunEstimate estimate() const;

  /// Loads the model, for batches of this one length unless it is 0. What follows needs it. A second call
  /// loads nothing.
  void load(int64_t batch_tokens = 0);
  Trainer& trainer() { return *trainer_; }

  /// Both give nothing if any rank is interrupted or cannot read its data, and fail on a result that is not
  /// finite.
  std::optional<StepResult> compute_gradients(int64_t step);
  std::optional<double> validation_loss();
  /// AdamW's moments were zero before the step `first_update`.
  void update(int64_t step, const StepResult& result, int64_t first_update);
  /// Fails if it was the data that stopped them. It waits for all ranks, so the leader can save first.
  void report_data_failure();

 private:
  const Graph& trained_graph() const { return lora_ ? lora_->graph : base_.model.graph; }
  /// With recomputation if that is asked for, or if memory needs it.
  BackwardOptions backward_options() const;
  StepPlanner planner_for(const BackwardOptions& options) const;
  int64_t memory_for(const StepPlanner& planner) const;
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
  std::vector<DropoutSite> dropout_;
  Feed feed_;
  Schedule schedule_;
  BatchLengths lengths_;
  std::optional<Trainer> trainer_;
  std::string data_failure_;
};

}  // namespace ck
