#include "text/word_piece.hpp"

#include <algorithm>

#include "support/error.hpp"
#include "support/utf8.hpp"

namespace ck {

WordPiece::WordPiece(const Vocabulary& vocabulary, const WordPieceSpec& spec)
    : vocabulary_(vocabulary),
      longest_token_(vocabulary.longest_token()),
      unknown_(about("unknown token", [&] { return vocabulary.require(spec.unknown_token); })),
      continuation_(spec.continuation),
      max_word_characters_(spec.max_word_characters) {
  if (continuation_.size() > Vocabulary::max_token_bytes)
    fail("continuing_subword_prefix is longer than {} bytes", Vocabulary::max_token_bytes);
}

void WordPiece::encode(std::string_view word, std::span<const TokenId> forbidden, Workspace& piece,
                       std::vector<TokenId>& out) const {
  const size_t first = out.size();
  const auto take_longest = [&](std::string_view prefix) {
    piece.assign(prefix).append(word.substr(0, longest_token_));
    for (; piece.size() > prefix.size(); piece.pop_back()) {
      const std::optional<TokenId> id = vocabulary_.find(piece);
      if (!id || std::ranges::binary_search(forbidden, *id)) continue;
      out.push_back(*id);
      word.remove_prefix(piece.size() - prefix.size());
      return true;
    }
    return false;
  };
  bool known = std::ssize(word) - std::ranges::count_if(word, utf8::is_continuation) <= max_word_characters_;
  while (known && !word.empty())
    known = take_longest(out.size() == first ? std::string_view() : continuation_);
  if (known) return;
  out.resize(first);
  out.push_back(unknown_);
}

}  // namespace ck
