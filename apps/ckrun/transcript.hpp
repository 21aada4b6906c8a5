#pragma once

#include <optional>
#include <string>
#include <vector>

#include "generate/settings.hpp"

namespace ck::cli {

/// What has been said in a chat.
struct Transcript {
  struct Turn {
    std::string question;
    std::string reasoning;
    std::string answer;
  };

  /// For the answer to `question`, after the turns from `first` on. Without a chat template, for the text
  /// that follows the question alone.
  PreparedRequest request_for(std::string_view question, size_t first, const Language& language,
                              const RequestSettings& settings) const;
  /// As one line, so that the file is both a request and JSON Lines to train on.
  void save(const fs::path& path) const;

  std::optional<std::string> system;
  std::vector<Turn> turns;
};

}  // namespace ck::cli
