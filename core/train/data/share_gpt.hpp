// ShareGPT's chats, whose turns have "from" and "value", in OpenAI's terms.
#pragma once

#include "support/json.hpp"

namespace ck {

bool is_share_gpt_turn(const Json& message);
/// Its other keys, such as "weight", stay.
Json message_of_turn(const Json& turn);
/// Puts each bare function into the wrapper that templates expect.
Json wrapped_tools(const Json& tools);
/// The role that a speaker has, in any letter case and by any of its names.
std::string_view role_of_speaker(const Json& speaker);

}  // namespace ck
