// What is asked of a tokenizer, whichever kind of file it came from.
#pragma once

#include <numeric>

#include "fuzzer.hpp"
#include "support/utf8.hpp"
#include "text/tokenizer.hpp"

namespace ck::fuzz {

inline constexpr std::string_view sample_text =
    " the cat's  12345 e\u0301\u0323 \u1100\u1161 語😀\r\n\t▁ <s>";

inline void exercise(const Tokenizer& tokenizer, std::string text) {
  std::vector<TokenId> ids(300);
  std::iota(ids.begin(), ids.end(), -1);
  for (const std::string& token : tokenizer.special_tokens()) text += " " + token;
  for (const EncodeOptions& options : {EncodeOptions(), EncodeOptions{false, {{0, text.size() / 2}}}})
    std::ranges::copy(tokenizer.encode(text, options), std::back_inserter(ids));
  const Encoding input = tokenizer.encode_input(text, sample_text, 2000);
  require(input.ids.size() <= 2000 && input.types.size() == input.ids.size(), "an input keeps to its length");
  const std::string decoded = tokenizer.decode(ids);
  require(utf8::valid_size(decoded) == decoded.size(), "decoded text is UTF-8");
}

}  // namespace ck::fuzz
