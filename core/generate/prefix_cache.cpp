#include "generate/prefix_cache.hpp"

#include <algorithm>

namespace ck {

int64_t common_prefix(std::span<const int32_t> a, std::span<const int32_t> b) {
  // Whole blocks are compared as memory, which is many times as fast.
  constexpr size_t block = 64;
  size_t same = 0;
  while (same + block <= std::min(a.size(), b.size()) && std::equal(&a[same], &a[same] + block, &b[same]))
    same += block;
  return std::ranges::mismatch(a.subspan(same), b.subspan(same)).in1 - a.begin();
}

int64_t PrefixCache::reusable(const CachedText& source, std::span<const int32_t> tokens,
                              const CachedText& taker) const {
  if (!taker.may_share_with(source)) return 0;
  const int64_t length = common_prefix(source.tokens, tokens);
  return batch_.can_resume(source, length) ? length : 0;
}

void PrefixCache::keep(const CachedText& text, int64_t length) {
  if (length == 0) return;
  const std::span<const int32_t> tokens = std::span(text.tokens).first(length);
  const auto covering = std::ranges::find(
      kept_, length, [&](const CachedText& other) { return reusable(other, tokens, text); });
  if (covering != kept_.end()) return kept_.splice(kept_.end(), kept_, covering);

  CachedText added = batch_.pages().empty_text(length);
  batch_.pages().share(text, length, added);
  for (CachedText& other : kept_) {
    if (reusable(added, other.tokens, other) == other.length()) batch_.pages().cut(other, 0);
  }
  kept_.remove_if([](const CachedText& other) { return other.tokens.empty(); });
  kept_.push_back(std::move(added));
  // Or else a long run of unrelated requests would come to touch every page of the pool.
  constexpr int64_t texts_per_sequence = 4;
  if (std::ssize(kept_) <= texts_per_sequence * batch_.sequences() + batch_.snapshots()) return;
  batch_.pages().cut(kept_.front(), 0);
  kept_.pop_front();
}

void PrefixCache::resume(std::span<const int32_t> tokens, std::span<const CachedText* const> running,
                         CachedText& text) {
  const CachedText* best = nullptr;
  int64_t longest = 0;
  const auto consider = [&](const CachedText& source) {
    if (const int64_t length = reusable(source, tokens, text); length > longest) {
      best = &source;
      longest = length;
    }
  };
  for (const CachedText* source : running) consider(*source);
  for (const CachedText& source : kept_) consider(source);
  if (best != nullptr) batch_.pages().share(*best, longest, text);
  // Dense state has room for one text, and so for no snapshots but its own.
  if (!batch_.is_paged()) drop_longer_than(batch_.snapshots() > 0 ? longest : 0);
  // Where two texts part, more are likely to, and a window or recurrent state would soon leave that place.
  if (batch_.is_recurrent() ? batch_.snapshots() > 0 : batch_.has_windows()) keep(text, longest);
}

bool PrefixCache::shrink() {
  if (kept_.empty()) return false;
  CachedText& oldest = kept_.front();
  const int64_t shorter = (oldest.length() - 1) / PageTable::slots * PageTable::slots;
  batch_.pages().cut(oldest, batch_.can_resume(oldest, shorter) ? shorter : 0);
  if (oldest.tokens.empty()) kept_.pop_front();
  return true;
}

void PrefixCache::drop_longer_than(int64_t length) {
  for (CachedText& text : kept_) {
    if (text.length() > length) batch_.pages().cut(text, 0);
  }
  kept_.remove_if([](const CachedText& text) { return text.tokens.empty(); });
}

void PrefixCache::clear() { drop_longer_than(0); }

}  // namespace ck
