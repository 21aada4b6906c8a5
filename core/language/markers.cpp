#include "language/markers.hpp"

#include <algorithm>
#include <cctype>

namespace ck {

bool Markers::has_code(std::string_view text) { return std::ranges::any_of(text, is_code); }

std::string Markers::without_codes(std::string_view text) {
  std::string plain(text);
  std::erase_if(plain, is_code);
  return plain;
}

std::string Markers::encode(std::string_view text) {
  std::string coded;
  while (!text.empty()) {
    const size_t last = text[0] == '<' ? text.find('>') : text[0] == '[' ? text.find(']') : 0;
    const std::string_view spelling = text.substr(0, last == std::string_view::npos ? 1 : last + 1);
    const std::optional<TokenId> id = spelling.size() > 2 ? tokenizer_->find(spelling) : std::nullopt;
    if (!id || !tokenizer_->decode({&*id, 1}).empty()) {
      coded += text[0];
      text.remove_prefix(1);
      continue;
    }
    if (!code_of(*id)) {
      ids_.push_back(*id);
      spellings_.emplace_back(spelling);
    }
    coded += *code_of(*id);
    text.remove_prefix(spelling.size());
  }
  return coded;
}

std::optional<char> Markers::code_of(TokenId id) const {
  const auto found = std::ranges::find(ids_, id);
  if (found == ids_.end()) return std::nullopt;
  return static_cast<char>(first_code + (found - ids_.begin()));
}

size_t leading_white_space(std::string_view text) {
  return std::min(text.find_first_not_of(white_space), text.size());
}

std::string_view without_trailing_white_space(std::string_view text) {
  return text.substr(0, text.find_last_not_of(white_space) + 1);
}

Match match_marker(std::string_view text, std::string_view marker) {
  if (marker.empty()) return {};
  if (text.starts_with(marker)) return {Match::yes, marker.size()};
  return {marker.starts_with(text) ? Match::undecided : Match::no};
}

Match match_pattern(std::string_view text, std::string_view pattern) {
  size_t size = 0;
  for (const char symbol : pattern) {
    if (is_gap(symbol)) size += leading_white_space(text.substr(size));
    if (size == text.size()) return {Match::undecided};
    if (is_gap(symbol)) continue;
    const char byte = text[size++];
    const bool fits = symbol == '*' ? std::isalnum(static_cast<uint8_t>(byte)) != 0
                                    : byte == (symbol == '^' ? ' ' : symbol);
    if (!fits) return {};
  }
  return {Match::yes, size};
}

}  // namespace ck
