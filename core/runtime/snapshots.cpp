#include "runtime/snapshots.hpp"

#include <algorithm>

namespace ck {

// With this many rows, the step that the cut adds spends its time on work that was due anyway.
int64_t start_of_tail(int64_t prompt_size) {
  return prompt_size - std::clamp<int64_t>(prompt_size / 4, 8, 16);
}

void SnapshotTrail::reserve() {
  while (std::ssize(texts_) < batch_.snapshots())
    texts_.push_back(batch_.pages().empty_text(batch_.context()));
}

void SnapshotTrail::add(const CachedText& text) {
  if (count_ == std::ssize(texts_)) thin_out(text.length());
  batch_.pages().share(text, text.length(), texts_[count_++]);
}

void SnapshotTrail::take(const CachedText& text) {
  if (!texts_.empty() && text.length() - latest() >= least_snapshot_gain) add(text);
  chosen_ = latest();
}

void SnapshotTrail::take_in_passing(const CachedText& text) {
  const size_t spoken_for = count_ > 0 && latest() == chosen_ ? 1 : 0;
  if (texts_.size() > spoken_for && text.length() - latest() >= snapshot_interval) add(text);
}

void SnapshotTrail::restore(CachedText& text) {
  if (count_ > 0) batch_.pages().share(texts_[count_ - 1], latest(), text);
}

void SnapshotTrail::drop_after(int64_t length) {
  while (latest() > length) batch_.pages().cut(texts_[--count_], 0);
}

// Its loss is the tokens that it saves, as a share of the way back to the one before: at most 1.
bool SnapshotTrail::thin_out(int64_t length) {
  if (count_ == 0) return false;
  const auto loss = [&](int64_t i) {
    if (texts_[i].length() == chosen_) return 2.0;
    const int64_t before = i == 0 ? 0 : texts_[i - 1].length();
    return static_cast<double>(texts_[i].length() - before) / static_cast<double>(length - before);
  };
  int64_t least = 0;
  for (int64_t i = 1; i < count_; ++i) least = loss(i) < loss(least) ? i : least;
  batch_.pages().cut(texts_[least], 0);
  std::rotate(texts_.begin() + least, texts_.begin() + least + 1, texts_.begin() + count_);
  --count_;
  return true;
}

}  // namespace ck
