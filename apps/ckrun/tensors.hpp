#pragma once

#include <string>

#include "run.hpp"

namespace ck::cli {

struct TensorFiles {
  std::string inputs;
  std::string outputs;
};

/// Runs one step of any graph, on the tensors of a file, on a prompt, or on both.
int run_tensors(const LoadedModel& model, const TensorFiles& files, const TextOptions& text, int threads,
                Reporter& reporter);

}  // namespace ck::cli
