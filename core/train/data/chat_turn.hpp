#pragma once

#include <ctime>
#include <string>

#include "chat/chat_template.hpp"

namespace ck {

/// An answer as the model would have to write it, after the prompt that inference gives.
struct Turn {
  RenderedChat prompt;
  std::string answer;
  /// Where, in `answer`, the template's markup after the message's last text starts.
  size_t closing = 0;
};

/// `chat` ends with the answer. Its reasoning is kept, though the template may drop it from a chat's past.
Turn render_turn(Chat chat, const ChatTemplate& chat_template, std::time_t now);

}  // namespace ck
