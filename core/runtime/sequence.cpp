#include "runtime/sequence.hpp"

#include <algorithm>

namespace ck {

Sequence::Sequence(Engine& engine, const SequenceOptions& options)
    : batch_(engine, {.threads = options.threads,
                      .context = options.context,
                      .chunk = options.chunk,
                      .most_snapshots = SnapshotTrail::most,
                      .snapshot_bytes = options.snapshot_bytes}) {}

int64_t Sequence::chunk(Logits wanted) const {
  return wanted == Logits::all ? std::min(batch_.chunk(), TextBatch::most_rows_of_logits) : batch_.chunk();
}

int64_t Sequence::rows_of_logits(int64_t tokens, Logits wanted) {
  if (wanted == Logits::none) return 0;
  return wanted == Logits::all ? tokens : 1;
}

Lowering Sequence::lowering_for(int64_t tokens, Logits wanted) const {
  return batch_.lowering_for(tokens, rows_of_logits(tokens, wanted));
}

void Sequence::load_weights() {
  if (is_loaded_) return;
  batch_.load_weights();
  history_.reserve(context());  // Not before the context is known to fit.
  text_ = batch_.pages().empty_text(context());
  snapshots_.reserve();
  is_loaded_ = true;
}

std::optional<std::span<const float>> Sequence::compute(std::span<const int32_t> tokens, Logits wanted,
                                                        int64_t whole_length) {
  const int64_t count = std::ssize(tokens);
  snapshots_.take_in_passing(text_);
  while (!batch_.pages().make_room(text_, count)) {
    if (!snapshots_.thin_out(text_.length())) fail("the KV cache has no room for {} more tokens", count);
  }
  const TextBatch::Piece piece{&text_, tokens, whole_length};
  const std::optional<std::span<const float>> logits = batch_.run({&piece, 1}, rows_of_logits(count, wanted));
  if (!logits) go_back(0);
  return logits;
}

// After a failure, such as a lack of memory, the next step goes on with the rest.
void Sequence::compute_history(int64_t whole_length) {
  if (text_.length() < snapshots_.latest()) {  // A step has failed.
    batch_.pages().cut(text_, 0);
    snapshots_.restore(text_);
  }
  if (text_.length() == std::ssize(history_)) return;
  while (text_.length() < std::ssize(history_)) {
    const std::span<const int32_t> rest = history().subspan(text_.length());
    compute(rest.first(std::min(chunk(), std::ssize(rest))), Logits::none, whole_length);
  }
  // Whoever has come back here is likely to do so again.
  snapshots_.take(text_);
}

std::span<const float> Sequence::append(std::span<const int32_t> tokens, Logits wanted,
                                        int64_t whole_length) {
  const int64_t count = std::ssize(tokens);
  const int64_t position = std::ssize(history_);
  if (count == 0 || count > chunk()) fail("a step takes from 1 to {} tokens, not {}", chunk(), count);
  if (position + count > context())
    fail("{} tokens do not fit the context of {}", position + count, context());

  load_weights();
  if (batch_.is_recurrent()) batch_.check_tokens(tokens);  // A step that fails loses the state.
  whole_length = std::max(whole_length, expected_length_);
  if (const int64_t regime = batch_.regimes().of(whole_length); regime != text_.regime) {
    go_back(0);
    text_.regime = regime;
  }
  std::optional<std::span<const float>> logits;
  while (!logits) {
    compute_history(whole_length);
    logits = compute(tokens, wanted, whole_length);
  }
  history_.insert(history_.end(), tokens.begin(), tokens.end());
  return *logits;
}

std::span<const float> Sequence::step(std::span<const int32_t> tokens, Logits wanted) {
  return append(tokens, wanted, std::ssize(history_) + std::ssize(tokens));
}

std::span<const float> Sequence::feed(std::span<const int32_t> tokens, Logits wanted,
                                      const AfterStep& after_step) {
  const int64_t start = std::ssize(history_);
  const int64_t end = start + std::ssize(tokens);
  const bool is_prompt = tokens.size() > 1 && batch_.snapshots() > 0;
  const bool cuts = is_prompt && start_of_tail(end) - snapshots_.latest() >= least_snapshot_gain;
  const int64_t tail = cuts ? std::max(start, start_of_tail(end)) : start;
  for (int64_t done = 0;;) {
    const int64_t position = start + done;
    if (is_prompt && position == tail) snapshots_.take(text_);
    const int64_t count = std::min(chunk(wanted), (position < tail ? tail : end) - position);
    const bool is_last = position + count == end;
    const std::span<const float> logits =
        append(tokens.subspan(done, count), is_last || wanted == Logits::all ? wanted : Logits::none, end);
    done += count;
    if (after_step && !after_step(done, logits)) return {};
    if (is_last) return logits;
  }
}

void Sequence::go_back(int64_t length) {
  snapshots_.drop_after(length);
  if (batch_.can_resume(text_, length)) return batch_.pages().cut(text_, length);
  batch_.pages().cut(text_, 0);
  snapshots_.restore(text_);
}

void Sequence::rewind(int64_t length) {
  expected_length_ = 0;
  if (length >= std::ssize(history_)) return;
  if (!batch_.unrewindable_node().empty())
    fail("node '{}' keeps state that cannot be taken back to an earlier token", batch_.unrewindable_node());
  history_.resize(length);
  snapshots_.drop_after(length);
  if (length < text_.length()) go_back(length);
}

}  // namespace ck
