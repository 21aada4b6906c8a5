// How far an exported file is from its model, on a user's text.
#pragma once

#include "common/compute_options.hpp"
#include "generate/divergence.hpp"

namespace ck::cli {

class Comparison {
 public:
  /// Reads the text, so that a fault in it shows before the export.
  Comparison(Model original, fs::path text, std::optional<int64_t> context, const ComputeOptions& compute);

  /// Holds both models in memory.
  Divergence measure(const fs::path& exported) const;

 private:
  Model original_;
  fs::path file_;
  BackendSet backends_;
  int threads_;
  int64_t window_ = 0;
  ScoredText text_;
};

}  // namespace ck::cli
