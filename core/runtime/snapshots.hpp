// Recurrent state cannot go back, so copies of it are kept where a text is likely to be taken up again.
#pragma once

#include <vector>

#include "runtime/text_batch.hpp"

namespace ck {

/// A snapshot that saves fewer tokens than this is not worth its copy.
inline constexpr int64_t least_snapshot_gain = 8;
/// In tokens. Where a step ends anyway, a snapshot costs only its copy.
inline constexpr int64_t snapshot_interval = 512;

/// Where a prompt of this size gets its snapshot. The next turn of a chat may drop its last few tokens, such
/// as `<think>`, and the same prompt again needs the logits of the last.
int64_t start_of_tail(int64_t prompt_size);

/// Snapshots along one text, which lie closer together towards its end.
class SnapshotTrail {
 public:
  static constexpr int64_t most = 64;

  explicit SnapshotTrail(TextBatch& batch) : batch_(batch) {}

  /// Once the batch is loaded. Nothing is allocated after it.
  void reserve();
  /// The length of the last one, or 0.
  int64_t latest() const { return count_ == 0 ? 0 : texts_[count_ - 1].length(); }
  /// Where the text is likely to come back to. This one, or one just before, is the last to be thinned out.
  void take(const CachedText& text);
  /// Takes one if the last is far behind, but never in place of that one.
  void take_in_passing(const CachedText& text);
  /// Makes `text`, which must be empty, the last one, if there is any.
  void restore(CachedText& text);
  void drop_after(int64_t length);
  /// Drops the one that a text of this length will miss least. False if there is none.
  bool thin_out(int64_t length);

 private:
  void add(const CachedText& text);

  TextBatch& batch_;
  /// The first `count_` are in use, and the shortest is first.
  std::vector<CachedText> texts_;
  int64_t count_ = 0;
  /// The length of the one that take() last chose.
  int64_t chosen_ = 0;
};

}  // namespace ck
