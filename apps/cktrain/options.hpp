#pragma once

#include "common/compute_options.hpp"
#include "train/run/run.hpp"

namespace ck::cli {

struct TrainArguments {
  ModelArguments model;
  ComputeOptions compute;
  TrainingSettings settings;
  RunOptions run;
  /// As it was given. The settings need it as a folder.
  std::string tokenizer;
  fs::path gradients;
  bool dry_run = false;
  bool recompute = false;
  bool explain = false;
  bool profile = false;

  /// Returns false once it has answered --help or --version. Throws UsageError.
  [[nodiscard]] bool parse(const Arguments& arguments);
};

}  // namespace ck::cli
