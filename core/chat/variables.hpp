// What `apply_chat_template` makes of a chat for its template to see.
#pragma once

#include <span>

#include "chat/chat_template.hpp"
#include "chat/evaluator.hpp"

namespace ck::jinja {

/// The names in these stay valid as long as `chat` does.
Variables variables_of(const Chat& chat);
Variables variables_of(std::span<const ChatMessage> messages);

/// Whether a user's message has a content with more than white space in it.
bool has_user_text(const Value& messages);
/// Each content that is a string becomes [{"type": "text", "text": content}].
Value with_content_in_parts(const Value& messages);

}  // namespace ck::jinja
