// The lines of a conversation that are for ckrun, and not for the model.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace ck::cli {

struct ChatCommand {
  enum class Kind { clear, system, save, save_over, help, exit };

  /// None for a message, which may well begin with a path. Fails on what can only be a mistyped command.
  static std::optional<ChatCommand> parse(std::string_view line);
  /// All commands and keys.
  static std::string_view help();

  Kind kind;
  std::string argument;
};

}  // namespace ck::cli
