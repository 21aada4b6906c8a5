#include "text/unigram.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "support/error.hpp"
#include "support/utf8.hpp"

namespace ck {

Unigram::Unigram(const Vocabulary& vocabulary, UnigramSpec spec)
    : vocabulary_(vocabulary),
      longest_token_(vocabulary.longest_token()),
      scores_(std::move(spec.scores)),
      unknown_(spec.unknown_id.value_or(none)),
      byte_fallback_(spec.byte_fallback) {
  constexpr double unknown_penalty = 10;
  if (std::ssize(scores_) != vocabulary.size())
    fail("there are {} scores for {} tokens", scores_.size(), vocabulary.size());
  if (std::ranges::any_of(scores_, [](double score) { return std::isnan(score); }))
    fail("a score is not a number");
  if (unknown_ >= vocabulary.size()) fail("the unknown token {} is not in the vocabulary", unknown_);
  unknown_score_ = std::ranges::min(scores_) - unknown_penalty;
}

void Unigram::encode(std::string_view word, std::span<const TokenId> forbidden, Workspace& paths,
                     std::vector<TokenId>& out) const {
  find_paths(word, forbidden, paths);
  const auto first = std::ssize(out);
  for (size_t end = word.size(), begin = end; end > 0; end = begin) {
    while (begin > 0 && paths[begin].token == unknown_) begin -= paths[begin].token_bytes;
    if (begin < end) {
      append_unknown_backwards(word.substr(begin, end - begin), out);
    } else {
      out.push_back(paths[end].token);
      begin -= paths[end].token_bytes;
    }
  }
  std::reverse(out.begin() + first, out.end());
}

// Viterbi's search. Of two equal ways the first stays, whose last token is the longer.
void Unigram::find_paths(std::string_view word, std::span<const TokenId> forbidden, Workspace& paths) const {
  paths.assign(word.size() + 1, {});
  for (size_t begin = 0, character = 0; begin < word.size(); begin += character) {
    const std::string_view rest = word.substr(begin);
    character = utf8::front(rest).size;
    const auto offer = [&](TokenId token, double score, size_t bytes) {
      Path& best = paths[begin + bytes];
      score += paths[begin].score;
      if (best.token_bytes == 0 || score > best.score) best = {score, token, static_cast<uint32_t>(bytes)};
    };
    for (size_t bytes = character; bytes <= std::min(rest.size(), std::max(longest_token_, character));
         ++bytes) {
      if (bytes < rest.size() && utf8::is_continuation(rest[bytes])) continue;
      const std::optional<TokenId> id = vocabulary_.find(rest.substr(0, bytes));
      if (id && !std::ranges::binary_search(forbidden, *id)) {
        offer(*id, scores_[*id], bytes);
      } else if (bytes == character) {
        offer(unknown_, unknown_score_, bytes);
      }
    }
  }
}

void Unigram::append_unknown_backwards(std::string_view run, std::vector<TokenId>& out) const {
  if (unknown_ == none)
    fail("the text has a character that the tokenizer lacks, and it has no unknown token");
  const auto has_token = [&](char byte) { return vocabulary_.find_byte(byte).has_value(); };
  if (byte_fallback_ && run != vocabulary_.spelling(unknown_) && std::ranges::all_of(run, has_token)) {
    for (const char byte : std::views::reverse(run))
      out.push_back(vocabulary_.find_byte(byte).value_or(unknown_));
  } else {
    out.push_back(unknown_);
  }
}

}  // namespace ck
