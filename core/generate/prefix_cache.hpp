#pragma once

#include <list>

#include "runtime/text_batch.hpp"

namespace ck {

/// How many tokens the two have in common at their start.
int64_t common_prefix(std::span<const int32_t> a, std::span<const int32_t> b);

/// The texts that no job needs any more, and snapshots of those that run. The latest keep their pages until a
/// job needs those, and are found by comparing tokens, so that no two can be confused.
class PrefixCache {
 public:
  explicit PrefixCache(TextBatch& batch) : batch_(batch) {}

  /// Keeps the first `length` tokens, from which the text must be able to resume.
  void keep(const CachedText& text, int64_t length);
  /// Makes `text`, which must be empty, the longest start of `tokens` that it may share with a text that is
  /// kept or is in `running`.
  void resume(std::span<const int32_t> tokens, std::span<const CachedText* const> running, CachedText& text);
  /// Takes the last page from the text that has been unused for longest. False if there is none.
  bool shrink();
  void clear();
  const std::list<CachedText>& texts() const { return kept_; }

 private:
  /// How much of `tokens` `taker` could take over from `source`.
  int64_t reusable(const CachedText& source, std::span<const int32_t> tokens, const CachedText& taker) const;
  void drop_longer_than(int64_t length);

  TextBatch& batch_;
  /// The latest used is last.
  std::list<CachedText> kept_;
};

}  // namespace ck
