#include "text/bpe.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <utility>

#include "support/error.hpp"
#include "support/utf8.hpp"

namespace ck {

Bpe::Bpe(const Vocabulary& vocabulary, const BpeSpec& spec)
    : vocabulary_(vocabulary), fuse_unknown_(spec.fuse_unknown), ignore_merges_(spec.ignore_merges) {
  short_characters_.fill(none);
  for (TokenId id = 0; id < vocabulary_.size(); ++id) {
    const std::string_view token = vocabulary_.spelling(id);
    if (token.empty()) continue;
    const utf8::Character first = utf8::front(token);
    if (first.size == token.size() && first.code < short_characters_.size()) {
      short_characters_[first.code] = id;
    }
  }
  for (size_t byte = 0; byte < fallback_bytes_.size(); ++byte) {
    fallback_bytes_[byte] =
        spec.byte_fallback ? vocabulary_.find_byte(static_cast<char>(byte)).value_or(none) : none;
  }
  if (spec.unknown_token)
    unknown_ = about("unknown token", [&] { return vocabulary_.require(*spec.unknown_token); });
  about("merges", [&] {
    if (!spec.merge_order.empty()) return add_merges(ordered_merges(spec.merge_order));
    add_merges(spec.scores.empty() ? listed_merges(spec.merges) : scored_merges(spec.scores));
  });
}

std::vector<Bpe::Merge> Bpe::listed_merges(std::span<const std::pair<std::string, std::string>> pairs) const {
  std::vector<Merge> merges;
  merges.reserve(pairs.size());
  for (const auto& [left, right] : pairs) {
    merges.push_back({vocabulary_.require(left), vocabulary_.require(right),
                      vocabulary_.require(left + right), static_cast<uint32_t>(merges.size())});
  }
  return merges;
}

// Equal scores get equal ranks, so that the leftmost pair goes first.
std::vector<Bpe::Merge> Bpe::scored_merges(std::span<const double> scores) const {
  if (std::ranges::any_of(scores, [](double score) { return std::isnan(score); }))
    fail("a score is not a number");
  std::vector<double> falling(scores.begin(), scores.end());
  std::ranges::sort(falling, std::greater{});
  std::vector<Merge> merges;
  for (TokenId id = 0; id < std::ssize(scores); ++id) {
    const auto rank = static_cast<uint32_t>(std::ranges::lower_bound(falling, scores[id], std::greater{}) -
                                            falling.begin());
    append_ways_to_make(id, rank, merges);
  }
  return merges;
}

std::vector<Bpe::Merge> Bpe::ordered_merges(std::span<const TokenId> order) const {
  std::vector<bool> listed(vocabulary_.size());
  std::vector<Merge> merges;
  for (const TokenId id : order) {
    listed.at(id) = true;
    append_ways_to_make(id, 0, merges);
  }
  std::erase_if(merges, [&](const Merge& entry) { return !listed[entry.left] || !listed[entry.right]; });
  for (uint32_t rank = 0; rank < merges.size(); ++rank) merges[rank].rank = rank;
  return merges;
}

void Bpe::append_ways_to_make(TokenId id, uint32_t rank, std::vector<Merge>& merges) const {
  constexpr size_t max_token_bytes = Vocabulary::max_token_bytes;
  const std::string_view token = vocabulary_.spelling(id);
  if (token.size() > max_token_bytes) fail("token {} is longer than {} bytes", id, max_token_bytes);
  for (size_t cut = 1; cut < token.size(); ++cut) {
    if (utf8::is_continuation(token[cut])) continue;
    const std::optional<TokenId> left = vocabulary_.find(token.substr(0, cut));
    const std::optional<TokenId> right = left ? vocabulary_.find(token.substr(cut)) : std::nullopt;
    if (right) merges.push_back({*left, *right, id, rank});
  }
}

void Bpe::add_merges(std::span<const Merge> merges) {
  merges_.resize(std::bit_ceil(2 * merges.size() + 1));
  for (const Merge& entry : merges) {
    merges_[merge_slot(entry.left, entry.right)] = entry;
    seams_.set(seam(entry.left, entry.right));
  }
}

size_t Bpe::merge_slot(TokenId left, TokenId right) const {
  const uint64_t pair = static_cast<uint64_t>(left) << 24 | static_cast<uint64_t>(right);
  for (size_t probe = pair * 0x9E3779B97F4A7C15 >> 32;; ++probe) {
    const size_t slot = probe & (merges_.size() - 1);
    const Merge& entry = merges_[slot];
    if (entry.left == none || (entry.left == left && entry.right == right)) return slot;
  }
}

size_t Bpe::seam(TokenId left, TokenId right) const {
  return static_cast<uint8_t>(vocabulary_.spelling(left).back()) << 8 |
         static_cast<uint8_t>(vocabulary_.spelling(right).front());
}

void Bpe::encode(std::string_view word, std::span<const TokenId> forbidden, Workspace& workspace,
                 std::vector<TokenId>& out) const {
  if (ignore_merges_) {
    if (const auto id = vocabulary_.find(word); id && !std::ranges::binary_search(forbidden, *id)) {
      out.push_back(*id);
      return;
    }
  }
  workspace.characters_.clear();
  look_up_characters(word, workspace.characters_);
  // SentencePiece takes a whole text as one word. Cutting it where no merge can cross keeps the heap small.
  const std::span<const TokenId> characters = workspace.characters_;
  size_t begin = 0;
  for (size_t end = 1; end <= characters.size(); ++end) {
    if (end < characters.size() && seams_[seam(characters[end - 1], characters[end])]) continue;
    merge(characters.subspan(begin, end - begin), forbidden, workspace, out);
    begin = end;
  }
}

void Bpe::look_up_characters(std::string_view word, std::vector<TokenId>& out) const {
  // As in `tokenizers`, the unknown token waits until after any fallback bytes that follow it.
  bool unknown_waits = false;
  while (!word.empty()) {
    const utf8::Character next = utf8::front(word);
    const std::string_view character = word.substr(0, next.size);
    word.remove_prefix(next.size);
    const TokenId id = next.code < short_characters_.size() ? short_characters_[next.code]
                                                            : vocabulary_.find(character).value_or(none);
    if (id != none) {
      if (std::exchange(unknown_waits, false)) out.push_back(unknown_);
      out.push_back(id);
    } else if (!spell_in_bytes(character, out) && unknown_ != none) {
      if (std::exchange(unknown_waits, true) && !fuse_unknown_) out.push_back(unknown_);
    }
  }
  if (unknown_waits) out.push_back(unknown_);
}

bool Bpe::spell_in_bytes(std::string_view character, std::vector<TokenId>& out) const {
  const auto token_of = [this](char byte) { return fallback_bytes_[static_cast<uint8_t>(byte)]; };
  if (std::ranges::find(character, none, token_of) != character.end()) return false;
  for (const char byte : character) out.push_back(token_of(byte));
  return true;
}

// Applies the best-ranked merge, the leftmost among equals, until none is left.
void Bpe::merge(std::span<const TokenId> characters, std::span<const TokenId> forbidden, Workspace& workspace,
                std::vector<TokenId>& out) const {
  auto& symbols = workspace.symbols_;
  auto& queue = workspace.queue_;
  const auto end = static_cast<int32_t>(characters.size());
  const auto merge_at = [&](int32_t at) -> const Merge* {
    if (at < 0 || symbols[at].id == none || symbols[at].next == end) return nullptr;
    const Merge& entry = merges_[merge_slot(symbols[at].id, symbols[symbols[at].next].id)];
    return entry.left == none || std::ranges::binary_search(forbidden, entry.result) ? nullptr : &entry;
  };
  const auto offer = [&](int32_t at) {
    if (const Merge* entry = merge_at(at)) {
      queue.push_back(uint64_t{entry->rank} << 32 | static_cast<uint32_t>(at));
      std::ranges::push_heap(queue, std::greater{});
    }
  };

  symbols.resize(end);
  for (int32_t at = 0; at < end; ++at) symbols[at] = {characters[at], at - 1, at + 1};
  for (int32_t at = 0; at < end; ++at) offer(at);
  while (!queue.empty()) {
    std::ranges::pop_heap(queue, std::greater{});
    const uint64_t rank = queue.back() >> 32;
    const auto at = static_cast<int32_t>(queue.back());
    queue.pop_back();
    const Merge* entry = merge_at(at);
    if (entry == nullptr || entry->rank != rank) continue;  // One of the two has merged since.
    Workspace::Symbol& left = symbols[at];
    Workspace::Symbol& right = symbols[left.next];
    left = {entry->result, left.previous, right.next};
    right.id = none;
    if (left.next != end) symbols[left.next].previous = at;
    offer(left.previous);
    offer(at);
  }
  for (int32_t at = 0; at != end; at = symbols[at].next) out.push_back(symbols[at].id);
}

}  // namespace ck
