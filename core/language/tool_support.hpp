#pragma once

#include <string>

#include "language/reply_formats.hpp"

namespace ck {

class Language;

/// Where a template looks for the tools.
enum class ToolPlace {
  /// The variable `tools`.
  usual,
  /// The variable `xml_tools`, as SmolLM3's does.
  xml_tools,
  /// A text under the key `tools` of the system message, as Phi-4-mini's does.
  system_message,
};

/// What a model's chat template does with tools.
struct ToolSupport {
  /// Found by rendering a chat with a call, and parsing that back.
  static ToolSupport probe(const Language& language);

  /// Null if the model cannot be given tools, for which `problem` has the reason.
  const CallFormat* format = nullptr;
  std::string problem = {};
  ToolPlace place = ToolPlace::usual;
  /// The template would leave earlier calls out, so they go into their message's content.
  bool needs_written_calls = false;
};

}  // namespace ck
