#include "text/stop_strings.hpp"

#include <algorithm>

#include "text/text_stream.hpp"

namespace ck {

StopStrings::StopStrings(const Tokenizer& tokenizer, std::vector<std::string> texts)
    : tokenizer_(&tokenizer), texts_(std::move(texts)) {
  for (const std::string& text : texts_) reach_ = std::max(reach_, text.size());
  for (const std::string& spelling : tokenizer.special_tokens()) {
    if (const auto id = tokenizer.find(spelling)) special_[*id] = spelling;
  }
}

// The text is decoded anew, since a stream holds back bytes that a match may end in.
bool StopStrings::completed_by_last(std::span<const TokenId> tokens) const {
  constexpr std::string_view broken_character = "\uFFFD";
  constexpr size_t longest_character = 4;
  // One token more, which takes the decoder's treatment of a first space.
  size_t count = std::min(reach_ + 1, tokens.size());
  const size_t most = std::min(count + longest_character - 1, tokens.size());
  while (count < most && spell(tokens.last(count)).starts_with(broken_character)) ++count;
  const std::span<const TokenId> tail = tokens.last(count);
  return matches_in(spell(tail)) > matches_in(spell(tail.first(count - 1)));
}

std::string StopStrings::spell(std::span<const TokenId> tokens) const {
  TextStream stream(*tokenizer_);
  std::string text;
  for (const TokenId id : tokens) {
    const auto special = special_.find(id);
    text += special == special_.end() ? stream.push(id) : stream.finish() + special->second;
  }
  return text + stream.finish();
}

size_t StopStrings::matches_in(std::string_view text) const {
  size_t count = 0;
  for (const std::string& stop : texts_) {
    for (size_t at = text.find(stop); at != std::string_view::npos; at = text.find(stop, at + 1)) ++count;
  }
  return count;
}

}  // namespace ck
