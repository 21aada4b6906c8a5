#include "text/vocabulary.hpp"

#include <algorithm>
#include <bit>
#include <functional>

#include "support/error.hpp"

namespace ck {

Vocabulary::Vocabulary(std::vector<std::string> spellings)
    : spellings_(std::move(spellings)), ids_(std::bit_ceil(2 * spellings_.size()), none) {
  if (spellings_.empty()) fail("the vocabulary is empty");
  for (TokenId id = 0; id < size(); ++id) {
    if (!spellings_[id].empty()) ids_[slot_of(spellings_[id])] = id;
  }
}

std::optional<TokenId> Vocabulary::find(std::string_view token) const {
  const TokenId id = ids_[slot_of(token)];
  if (id == none) return std::nullopt;
  return id;
}

TokenId Vocabulary::require(std::string_view token) const {
  if (const auto id = find(token)) return *id;
  fail("\"{:.80}\" is not in the vocabulary", token);
}

std::optional<TokenId> Vocabulary::find_byte(char byte) const {
  return find(fmt::format("<0x{:02X}>", static_cast<uint8_t>(byte)));
}

size_t Vocabulary::longest_token() const {
  const auto longest = std::ranges::max_element(spellings_, {}, &std::string::size);
  if (longest->size() > max_token_bytes)
    fail("token {} is longer than {} bytes", longest - spellings_.begin(), max_token_bytes);
  return longest->size();
}

// The slot that holds the token, or else the empty one where it belongs.
size_t Vocabulary::slot_of(std::string_view token) const {
  for (size_t probe = std::hash<std::string_view>{}(token);; ++probe) {
    const size_t slot = probe & (ids_.size() - 1);
    if (ids_[slot] == none || spellings_[ids_[slot]] == token) return slot;
  }
}

}  // namespace ck
