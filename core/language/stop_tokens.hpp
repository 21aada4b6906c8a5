// The tokens that end a reply in the common chat formats, known by their spellings.
#pragma once

#include <array>
#include <string_view>

namespace ck {

inline constexpr auto stop_spellings = std::to_array<std::string_view>(
    {"<|im_end|>", "<|endoftext|>", "<|eot_id|>", "<|eom_id|>", "<|end_of_text|>", "<|end|>", "<|return|>",
     "<|call|>", "<eos>", "<end_of_turn>", "<turn|>", "<|tool_response>", "<｜end▁of▁sentence｜>"});

/// Whether one of those ends a reply in a vocabulary, of which `has` tells the tokens. A reply of gpt-oss is
/// several messages, and there <|end|> only closes one that is not the last.
bool ends_reply(std::string_view spelling, const auto& has) {
  return spelling != "<|end|>" || !has("<|return|>") || !has("<|call|>");
}

}  // namespace ck
