// The file from which a training run goes on. docs/training.md describes its format.
#pragma once

#include <span>
#include <string>

#include "train/run/learner.hpp"

namespace ck {

/// All of a run that is not in its parameters.
struct RunState {
  static constexpr int64_t current_format = 2;
  static constexpr int64_t current_data_rules = 3;

  /// The count of updates so far.
  int64_t step = 0;
  /// Whether the validation loss after that many is in the metrics.
  bool validated = false;
  /// Whether the trained model has been written.
  bool finished = false;
  int64_t metrics_bytes = 0;
  /// The one length of all batches, in a run that began in format 1. Otherwise 0.
  int64_t batch_tokens = 0;
  /// When the run began, in seconds since 1970.
  int64_t started = 0;
  /// Of the rules by which records become tokens. It rises when the same file may give other tokens.
  int64_t data_rules = current_data_rules;
  /// That of the file which this was read from, and that in which the run began.
  int64_t format = current_format;
  int64_t first_format = current_format;
  /// The step before which AdamW's moments were zero.
  int64_t first_update = 0;
  /// If the run has been made longer: from the last time.
  std::optional<Ramp> ramp;
  Identity identity;

  /// Before the first update they are the model's own. Format 1 dropped them after the last.
  bool has_parameters() const { return step > 0 && (!finished || format > 1); }

  std::string to_json() const;
  static RunState from_json(std::string_view text, std::string origin);
};

/// In the current format. Replaces the file only by a whole one. The folder must be synchronised for that to
/// last.
void write_checkpoint(const fs::path& path, RunState state, std::span<const Parameter> parameters);

/// Of a checkpoint with parameters, but for its header.
int64_t checkpoint_bytes(int64_t trained_weights);

RunState read_run_state(const fs::path& path);
/// Fills in the values and the moments.
void read_parameters(const fs::path& path, std::span<const Parameter> parameters);

}  // namespace ck
