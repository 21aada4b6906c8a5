#pragma once

#include <optional>
#include <vector>

#include "language/language.hpp"
#include "language/reply_formats.hpp"
#include "support/json.hpp"

namespace ck {

/// The keys of OpenAI's request from which the prompt is made.
struct ChatRequest {
  Json messages;
  /// A list of functions that has been checked, and is not empty.
  std::optional<Json> tools = {};
  /// An object of variables for the template.
  std::optional<Json> arguments = {};
  std::optional<Json> reasoning_effort = {};
  /// The last message is the assistant's, and the reply goes on from it.
  bool continues = false;
};

struct ChatPrompt {
  std::vector<TokenId> tokens;
  ReplyStart start = ReplyStart::fresh;
  /// Whether the template knows of reasoning.
  bool may_reason = false;
};

/// The prompt that transformers would make, once the messages have the form that the template reads. Fails
/// rather than leave a tool, a call or a result out.
ChatPrompt chat_prompt(const ChatRequest& request, const Language& language);

}  // namespace ck
