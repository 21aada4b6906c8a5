// A training run from its start, or from its checkpoint, to the trained model.
#pragma once

#include "train/run/learner.hpp"
#include "train/run/loss_plot.hpp"

namespace ck {

struct RunOptions {
  fs::path out;
  bool resume = false;
  /// With LoRA: whether to write the merged model too.
  bool merge = false;
  /// In steps. By default it goes by the clock.
  std::optional<int64_t> checkpoint_every;
};

struct RunResult {
  /// If not, it was interrupted and has left a checkpoint.
  bool finished = false;
  int64_t steps_done = 0;
  int64_t steps = 0;
  /// Only the leading rank has them.
  LossCurves losses;
  /// Over the steps of this process. 0 if it took none.
  double tokens_per_second = 0;
  /// What a finished run has written, each a folder or a graph file. Only the leading rank has them.
  fs::path output;
  fs::path merged;
  /// It is needed only to make the run longer, or to merge it later.
  fs::path checkpoint;
};

RunResult train(BaseModel base, const TrainingSettings& settings, Resources resources,
                const RunOptions& options, Ranks& ranks);

/// Writes the first step's gradients, unless it is interrupted.
std::optional<StepResult> write_first_gradients(BaseModel base, TrainingSettings settings,
                                                Resources resources, const fs::path& file, Ranks& ranks);

}  // namespace ck
