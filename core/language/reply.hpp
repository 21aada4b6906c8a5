#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace ck {

/// It appears once its name is whole.
struct ToolCall {
  std::string id;
  std::string name;
  /// JSON text. It is an object once the next call has begun, or the reply has ended by itself.
  std::string arguments;
};

/// What a model has said so far. Everything only grows, by whole characters, and is the same however the
/// reply was cut into tokens and steps. Nothing here holds what may yet prove to be a stop string.
struct Reply {
  /// All of it as the model wrote it, without special tokens.
  std::string text;
  /// The same in its parts, without their markers and the white space next to those.
  std::string reasoning;
  std::string content;
  std::vector<ToolCall> calls;
  /// Those of the reasoning, with its markers.
  int64_t reasoning_tokens = 0;
  /// The request's stop string that has ended it, if one has.
  std::string stop_string;
};

}  // namespace ck
