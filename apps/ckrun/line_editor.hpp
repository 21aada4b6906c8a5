#pragma once

#include <memory>
#include <optional>
#include <string>

#include "terminal.hpp"

namespace ck::cli {

/// Reads messages with libedit. Its history is in memory alone, as prompts are private. While it lives the
/// terminal neither echoes nor gathers lines, so what is typed or pasted during an answer waits, whole.
class LineEditor {
 public:
  explicit LineEditor(Terminal& terminal);
  ~LineEditor();

  /// UTF-8, without the newlines at its end. Empty after Ctrl-C, and none after Ctrl-D.
  std::optional<std::string> read();

 private:
  class Editing;
  std::unique_ptr<Editing> editing_;
};

}  // namespace ck::cli
