#pragma once

#include <ctime>
#include <span>
#include <vector>

#include "chat/chat_template.hpp"
#include "text/tokenizer.hpp"

namespace ck {

struct LabelledTokens {
  std::vector<TokenId> tokens;
  /// Beside each token: what the model should give in its place, or Batch::no_label.
  std::vector<TokenId> targets;
};

struct ChatFormat {
  const ChatTemplate& chat_template;
  const Tokenizer& tokenizer;
  std::span<const TokenId> stop_ids;
  std::time_t now;
};

/// Puts each of the assistant's messages after the very tokens that would prompt it at inference, and
/// labels it up to and including the token that ends the turn. Turns share a sequence for as long as the
/// template leaves the earlier ones as they were. It stops after a turn that ends past `max_tokens`.
std::vector<LabelledTokens> encode_chat(std::span<const ChatMessage> messages, const ChatFormat& format,
                                        int64_t max_tokens);

}  // namespace ck
