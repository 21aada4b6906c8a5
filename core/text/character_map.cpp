#include "text/character_map.hpp"

#include <cstring>

#include "support/error.hpp"
#include "support/utf8.hpp"

namespace ck {
namespace {

[[noreturn]] void fail_as_damaged() { fail("the tokenizer's precompiled_charsmap is damaged"); }

// A unit is a leaf, with the top bit and a value, or else a node with its byte and the way to its children.
constexpr uint32_t leaf_bit = 1U << 31;
constexpr uint32_t has_leaf_bit = 1U << 8;
constexpr uint32_t far_children_bit = 1U << 9;

size_t children_offset(uint32_t unit) {
  return size_t{unit >> 10} << ((unit & far_children_bit) != 0 ? 8 : 0);
}

}  // namespace

CharacterMap::CharacterMap(std::string_view bytes) {
  uint32_t trie_bytes = 0;
  if (bytes.size() < sizeof trie_bytes) fail_as_damaged();
  std::memcpy(&trie_bytes, bytes.data(), sizeof trie_bytes);
  bytes.remove_prefix(sizeof trie_bytes);
  if (trie_bytes == 0 || trie_bytes > bytes.size() || trie_bytes % sizeof(uint32_t) != 0) fail_as_damaged();
  units_.resize(trie_bytes / sizeof(uint32_t));
  std::memcpy(units_.data(), bytes.data(), trie_bytes);
  replacements_ = bytes.substr(trie_bytes);
  if (utf8::valid_size(replacements_) < replacements_.size()) fail_as_damaged();
}

std::optional<std::string_view> CharacterMap::find(std::string_view text) const {
  size_t children = children_offset(units_[0]);
  for (size_t size = 1; size <= text.size() && text[size - 1] != 0; ++size) {
    const auto byte = static_cast<uint8_t>(text[size - 1]);
    const uint32_t node = unit(children ^ byte);
    if ((node & (leaf_bit | 0xFF)) != byte) break;
    children ^= byte ^ children_offset(node);
    if ((node & has_leaf_bit) == 0) continue;
    const size_t start = unit(children) & ~leaf_bit;
    if (start >= replacements_.size() || utf8::is_continuation(replacements_[start])) fail_as_damaged();
    const std::string_view replacement = replacements_.c_str() + start;
    if (replacement.size() > size * max_growth) fail_as_damaged();
    return replacement;
  }
  return std::nullopt;
}

uint32_t CharacterMap::unit(size_t index) const {
  if (index >= units_.size()) fail_as_damaged();
  return units_[index];
}

}  // namespace ck
