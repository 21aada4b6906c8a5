#pragma once

#include <ctime>
#include <set>
#include <vector>

#include "chat/chat_template.hpp"
#include "text/tokenizer.hpp"
#include "train/data/end_tokens.hpp"

namespace ck {

struct LabelledTokens {
  std::vector<TokenId> tokens;
  /// Beside each token: what the model should give in its place, or Batch::no_label.
  std::vector<TokenId> targets;
};

struct ChatFormat {
  const ChatTemplate& chat_template;
  const Tokenizer& tokenizer;
  const EndTokens& ends;
  std::time_t now;
};

struct EncodedChat {
  std::vector<LabelledTokens> sequences;
  /// The tokens that end its answers.
  std::set<TokenId> ends;
  /// How many messages were rendered for it in all, which is what it cost.
  int64_t rendered_messages = 0;
};

/// Puts each of the assistant's messages after the very tokens that would prompt it at inference, and
/// labels it up to and including the token that ends the turn. Turns share a sequence for as long as the
/// template leaves the earlier ones as they were. It stops soon after a turn that ends past `max_tokens`.
EncodedChat encode_chat(const Chat& chat, const ChatFormat& format, int64_t max_tokens);

}  // namespace ck
