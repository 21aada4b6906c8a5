#include "train/data/end_tokens.hpp"

#include <algorithm>
#include <string>

namespace ck {

EndTokens::EndTokens(const Tokenizer& tokenizer, std::vector<TokenId> stop_ids)
    : tokenizer_(tokenizer), stop_ids_(std::move(stop_ids)) {
  for (const std::string& spelling : tokenizer.special_tokens())
    special_ids_.push_back(tokenizer.find(spelling).value());
  std::ranges::sort(special_ids_);
}

std::optional<TokenId> EndTokens::usual() const {
  return stop_ids_.empty() ? std::nullopt : std::optional(stop_ids_.back());
}

std::optional<size_t> EndTokens::find_in(std::span<const TokenId> closing, bool after_calls) const {
  const auto stop = std::ranges::find_first_of(closing, stop_ids_);
  if (stop != closing.end()) return stop - closing.begin();
  for (const auto is_marker : {&EndTokens::is_special, &EndTokens::is_tag}) {
    for (size_t i = 0; i < closing.size(); ++i) {
      const size_t at = after_calls ? closing.size() - 1 - i : i;
      if ((this->*is_marker)(closing[at])) return at;
    }
  }
  return std::nullopt;
}

std::optional<TokenId> EndTokens::special_at_end(std::span<const TokenId> ids) const {
  for (; !ids.empty(); ids = ids.first(ids.size() - 1)) {
    if (is_special(ids.back())) return ids.back();
    if (tokenizer_.decode(ids.last(1)).find_first_not_of(" \t\r\n") != std::string::npos) break;
  }
  return std::nullopt;
}

bool EndTokens::is_special(TokenId id) const { return std::ranges::binary_search(special_ids_, id); }

// Some tokenizers add their markers as ordinary tokens.
bool EndTokens::is_tag(TokenId id) const {
  const std::string text = tokenizer_.decode(std::span(&id, 1));
  const bool bracketed =
      (text.starts_with('<') && text.ends_with('>')) || (text.starts_with('[') && text.ends_with(']'));
  return bracketed && text.size() > 3;
}

}  // namespace ck
