#pragma once

#include <optional>

#include "support/file.hpp"
#include "train/data/columns.hpp"
#include "train/start/lora.hpp"
#include "train/step/trainer.hpp"

namespace ck {

/// What decides the result of a training run. docs/training.md describes each, and the defaults of those
/// that are absent.
struct TrainingSettings {
  fs::path data;
  fs::path validation;
  ColumnNames columns;
  double validation_share = 0;
  std::optional<int64_t> validate_every;
  /// A folder, in place of the model's own.
  fs::path tokenizer;
  std::optional<int64_t> seq_len;
  bool truncate = false;
  bool shuffle = true;
  uint64_t seed = 0;

  int64_t batch = 8;
  int64_t accumulate = 1;
  int64_t epochs = 1;
  std::optional<int64_t> steps;

  std::optional<double> learning_rate;
  double min_learning_rate = 0;
  std::optional<int64_t> warmup;
  AdamW adamw;
  /// 0 for none.
  double clip = 1;
  std::optional<LoraOptions> lora;
  /// In place of each rate in the model's config.
  std::optional<double> dropout;
};

}  // namespace ck
