// From a record with "messages" to the arguments of a chat template.
#pragma once

#include "chat/chat_template.hpp"
#include "support/json.hpp"

namespace ck {

/// Refuses, by name, a key that would change the chat or its labels and is not understood.
Chat read_chat_record(const Json& record);
/// The messages of "prompt", and then those of "completion".
Chat read_completion_record(const Json& record);

std::string_view role_of(const Json& message);
/// Empty if the content is absent, or is not text.
std::string_view content_of_message(const Json& message);
/// The places of the assistant's messages. An opening one answers nothing, so it is only context.
std::vector<size_t> answers_in(const Chat& chat);
Chat first_messages(const Chat& chat, size_t count);

}  // namespace ck
