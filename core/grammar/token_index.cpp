#include "grammar/token_index.hpp"

#include <algorithm>
#include <utility>

#include "support/utf8.hpp"

namespace ck::grammar {
namespace {

bool is_plain(std::string_view text) {
  const auto needs_escape = [](unsigned char byte) { return byte < ' ' || byte == '"' || byte == '\\'; };
  return utf8::valid_size(text) == text.size() && std::ranges::none_of(text, needs_escape);
}

}  // namespace

TokenTrie::TokenTrie(std::vector<TokenId> ids, std::span<const std::optional<std::string>> spellings)
    : tokens_(std::move(ids)) {
  std::ranges::sort(tokens_, {}, [&](TokenId id) { return std::string_view(*spellings[id]); });
  std::vector<uint32_t> path;
  const auto leave = [&](size_t depth) {
    for (; path.size() > depth; path.pop_back())
      nodes_[path.back()].end = static_cast<uint32_t>(nodes_.size());
  };
  std::string_view previous;
  for (uint32_t index = 0; index < tokens_.size(); ++index) {
    const std::string_view text = *spellings[tokens_[index]];
    leave(std::ranges::mismatch(text, previous).in1 - text.begin());
    while (path.size() < text.size()) {
      const size_t depth = path.size();
      const utf8::Character last = utf8::back(text.substr(0, depth + 1));
      path.push_back(static_cast<uint32_t>(nodes_.size()));
      nodes_.push_back({0, index, last.valid() ? last.code : 0, static_cast<uint16_t>(depth),
                        static_cast<uint8_t>(text[depth])});
    }
    previous = text;
  }
  leave(0);
  nodes_.push_back({.first_token = static_cast<uint32_t>(tokens_.size())});
}

Spellings::Spellings(std::vector<std::optional<std::string>> by_id)
    : bytes(std::move(by_id)), lengths((bytes.size() / token_block + 1) * token_block, prohibitive) {
  std::vector<TokenId> plain_ids;
  std::vector<TokenId> other_ids;
  for (TokenId id = 0; id < std::ssize(bytes); ++id) {
    std::optional<std::string>& text = bytes[id];
    if (text && text->size() > TokenTrie::max_depth) text.reset();
    if (!text) continue;
    if (text->empty()) {
      empty.push_back(id);
    } else if (is_plain(*text)) {
      plain_ids.push_back(id);
      lengths[id] =
          static_cast<uint16_t>(std::ssize(*text) - std::ranges::count_if(*text, utf8::is_continuation));
    } else {
      other_ids.push_back(id);
    }
  }
  plain = TokenTrie(std::move(plain_ids), bytes);
  others = TokenTrie(std::move(other_ids), bytes);
}

}  // namespace ck::grammar
