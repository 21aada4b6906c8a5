#include "text/added_tokens.hpp"

#include <algorithm>
#include <span>

#include "support/utf8.hpp"
#include "text/regex.hpp"
#include "text/white_space.hpp"
#include "text/word_patterns.hpp"

namespace ck {
namespace {

bool is_word_character(std::string_view character) {
  static const Regex word("[" + std::string(word_characters) + "]");
  bool found = false;
  word.for_each_match(character, [&](TextRange) { found = true; });
  return found;
}

bool touches_word(std::string_view text, TextRange range) {
  const std::string_view before = text.substr(0, range.begin);
  const std::string_view after = text.substr(range.end);
  return (!before.empty() && is_word_character(before.substr(before.size() - utf8::back(before).size))) ||
         (!after.empty() && is_word_character(after.substr(0, utf8::front(after).size)));
}

}  // namespace

AddedTokenFinder::AddedTokenFinder(std::vector<AddedToken> tokens) : tokens_(std::move(tokens)) {
  std::erase_if(tokens_, [](const AddedToken& token) { return token.content.empty(); });
  std::ranges::sort(tokens_, {}, &AddedToken::content);
  for (const AddedToken& token : tokens_) first_bytes_.set(static_cast<uint8_t>(token.content[0]));
}

void AddedTokenFinder::split(MarkedView input, const std::function<void(TextRange)>& visit_text,
                             const std::function<void(TokenId)>& visit_token) const {
  const std::string_view text = input.text;
  size_t done = 0;
  for (size_t at = 0; at < text.size();) {
    const AddedToken* token =
        first_bytes_[static_cast<uint8_t>(text[at])] ? longest_at_start(text.substr(at)) : nullptr;
    if (token == nullptr) {
      ++at;
      continue;
    }
    TextRange match{at, at + token->content.size()};
    at = match.end;
    if (token->special && input.slice(match).has_literal()) continue;
    if (token->single_word && touches_word(text, match)) continue;
    if (token->lstrip) match.begin = skip_spaces_back(text, match.begin, done);
    if (token->rstrip) match.end = skip_spaces(text, std::max(match.end, done));
    if (match.begin > done) visit_text({done, match.begin});
    if (match.begin < match.end) visit_token(token->id);
    done = match.end;
  }
  if (done < text.size()) visit_text({done, text.size()});
}

// Walks the sorted list as one would a trie: the candidates always share the text's first `size` bytes.
const AddedToken* AddedTokenFinder::longest_at_start(std::string_view text) const {
  const AddedToken* longest = nullptr;
  std::span<const AddedToken> candidates = tokens_;
  for (size_t size = 0; size < text.size() && !candidates.empty(); ++size) {
    const auto next_byte = [size](const AddedToken& token) {
      return size < token.content.size() ? static_cast<uint8_t>(token.content[size]) : -1;
    };
    candidates = std::ranges::equal_range(candidates, int{static_cast<uint8_t>(text[size])}, {}, next_byte);
    if (!candidates.empty() && candidates[0].content.size() == size + 1) longest = candidates.data();
  }
  return longest;
}

}  // namespace ck
