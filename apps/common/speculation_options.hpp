#pragma once

#include <optional>
#include <string>

#include "common/compute_options.hpp"

namespace ck::cli {

/// The options of every command that generates text.
struct SpeculationOptions {
  std::optional<bool> ngrams;
  std::string draft;

  void add_speculation_to(CommandLine& line);
  /// Opens the draft as `model` is opened, if one was asked for.
  std::optional<LoadedModel> load_draft(ModelArguments model, const ComputeOptions& compute) const;
};

}  // namespace ck::cli
