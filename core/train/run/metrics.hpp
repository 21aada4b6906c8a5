#pragma once

#include "support/descriptor.hpp"
#include "train/run/learner.hpp"
#include "train/run/loss_plot.hpp"

namespace ck {

/// The losses in the first `bytes` of a metrics file. It lowers `bytes` to the whole lines that are there.
LossCurves read_losses(const fs::path& path, int64_t& bytes);

/// metrics.jsonl: a line for each step, and one for each validation.
class Metrics {
 public:
  /// Keeps the first `bytes` of an earlier run's file, and drops what that run did after its checkpoint.
  Metrics(const fs::path& path, int64_t bytes);

  void add_step(int64_t step, int64_t epoch, double rate, const StepResult& result, double seconds);
  void add_validation(int64_t step, double loss);
  const LossCurves& curves() const { return curves_; }
  /// Puts the lines on the disk, and returns their size.
  int64_t sync() const;

 private:
  void append(std::string_view line);

  GrowingFile file_;
  LossCurves curves_;
};

}  // namespace ck
