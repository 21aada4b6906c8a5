#pragma once

#include <string>

#include "common/compute_options.hpp"
#include "embed_options.hpp"

namespace ck::cli {

struct EmbedTask {
  const EmbedOptions& options;
  /// Empty for lines of JSON on standard output.
  std::string tensor_file;
  bool explain = false;
  bool profile = false;
};

/// Opens the model, and gives a result for each line of the file.
int run_embed(const EmbedTask& task, ModelArguments model, const ComputeOptions& compute);

}  // namespace ck::cli
