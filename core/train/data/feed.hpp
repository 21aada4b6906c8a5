#pragma once

#include <optional>

#include "train/data/batching.hpp"
#include "train/data/dataset.hpp"
#include "train/run/settings.hpp"

namespace ck {

/// Which examples each step gets. That follows from the settings and the step's number alone, so the
/// number is all that a checkpoint needs of the data's cursor and of the shuffle.
class Feed {
 public:
  Feed(const TrainingSettings& settings, EncoderOptions encoding, int ranks, int threads);

  const Dataset& data() const { return data_; }
  const std::optional<Dataset>& validation_file() const { return validation_; }
  int64_t training_examples() const { return data_.size() - held_out_; }
  int64_t validation_examples() const { return validation_ ? validation_->size() : held_out_; }
  /// The last step of an epoch takes what is left.
  int64_t steps_per_epoch() const;

  /// `step` counts from 0, through the epochs.
  std::vector<Sample> training_samples(int64_t step) const;
  std::vector<Sample> validation_samples(int64_t first, int64_t count) const;
  /// The size of the longest sample, for training or for validation.
  int64_t longest() const;

 private:
  int64_t shuffled(int64_t index, int64_t size, int64_t round) const;
  /// In an order that has the held-out examples last.
  Example example(int64_t index) const;

  const TrainingSettings& settings_;
  int64_t step_examples_;
  RecordEncoder encoder_;
  Dataset data_;
  std::optional<Dataset> validation_;
  int64_t held_out_ = 0;
};

}  // namespace ck
