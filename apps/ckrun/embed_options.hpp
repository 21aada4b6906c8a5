#pragma once

#include <optional>
#include <string>

#include "common/command_line.hpp"
#include "encode/encoder_job.hpp"

namespace ck::cli {

struct EmbedOptions {
  std::string file;
  /// By default, as the file's name says.
  std::optional<bool> json_lines;
  std::string field;
  std::optional<std::string> query;
  std::string prompt_name;
  InputOptions input;
  ResultOptions result;

  void add_to(CommandLine& line);
  /// Throws a UsageError for options that do not go together.
  void check() const;
  bool reads_json() const;
  /// With the named prompt in place. Throws a UsageError for options that the model cannot meet.
  InputOptions input_for(const EncoderLanguage& language) const;
};

}  // namespace ck::cli
