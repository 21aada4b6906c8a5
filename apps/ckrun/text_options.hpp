#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/command_line.hpp"
#include "common/speculation_options.hpp"
#include "generate/settings.hpp"
#include "ir/graph.hpp"

namespace ck::cli {

struct TextOptions : SpeculationOptions {
  std::optional<std::string> prompt;
  std::optional<std::string> system;
  std::vector<int32_t> tokens;
  std::string messages_file;
  std::string schema_file;
  bool raw = false;
  std::optional<int64_t> context;
  std::string logits_file;
  RequestSettings settings;

  std::string requests_file;
  std::optional<int64_t> parallel;
  std::optional<int64_t> snapshot_megabytes;

  void add_to(CommandLine& line);
  /// Throws a UsageError for options that do not go together.
  void check() const;
  /// Fails unless the model can take --system, if that is given.
  void check_system(const Language& language) const;
  bool has_prompt() const {
    return prompt || !tokens.empty() || !messages_file.empty() || !requests_file.empty();
  }
  /// Without a prompt, at a terminal.
  bool converses() const;
  /// --context, or else a usual size that has room for the prompt and the answer.
  int64_t context_for(const Graph& graph, int64_t prompt_size, std::optional<int64_t> answer_size = {}) const;
};

}  // namespace ck::cli
