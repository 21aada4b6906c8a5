// A prompt and its completion, with the tokens and labels of TRL's SFTTrainer.
#pragma once

#include "train/data/chat_tokens.hpp"

namespace ck {

/// The two are joined as they are, and end with the token that is spelt `end`.
LabelledTokens encode_completion(std::string_view prompt, std::string_view completion, std::string_view end,
                                 const Tokenizer& tokenizer);

/// The first `asked` messages of the chat are the prompt. All that the template writes after it is learnt.
LabelledTokens encode_completion(const Chat& chat, size_t asked, const ChatFormat& format);

}  // namespace ck
