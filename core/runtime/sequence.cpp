#include "runtime/sequence.hpp"

#include <algorithm>

namespace ck {

Sequence::Sequence(Engine& engine, const SequenceOptions& options)
    : batch_(engine, {.threads = options.threads, .context = options.context, .chunk = options.chunk}) {}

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
  is_loaded_ = true;
}

std::optional<std::span<const float>> Sequence::compute(std::span<const int32_t> tokens, Logits wanted) {
  const int64_t count = std::ssize(tokens);
  if (!batch_.pages().make_room(text_, count)) fail("the KV cache has no room for {} more tokens", count);
  const TextBatch::Piece piece{&text_, tokens};
  const std::optional<std::span<const float>> logits = batch_.run({&piece, 1}, rows_of_logits(count, wanted));
  if (!logits) batch_.pages().cut(text_, 0);
  return logits;
}

// After a failure, such as a lack of memory, the next step goes on with the rest.
void Sequence::compute_history() {
  while (text_.length() < std::ssize(history_)) {
    const std::span<const int32_t> rest = history().subspan(text_.length());
    compute(rest.first(std::min(chunk(), std::ssize(rest))), Logits::none);
  }
}

std::span<const float> Sequence::step(std::span<const int32_t> tokens, Logits wanted) {
  const int64_t count = std::ssize(tokens);
  const int64_t position = std::ssize(history_);
  if (count == 0 || count > chunk()) fail("a step takes from 1 to {} tokens, not {}", chunk(), count);
  if (position + count > context())
    fail("{} tokens do not fit the context of {}", position + count, context());

  load_weights();
  std::optional<std::span<const float>> logits;
  while (!logits) {
    compute_history();
    logits = compute(tokens, wanted);
  }
  history_.insert(history_.end(), tokens.begin(), tokens.end());
  return *logits;
}

std::span<const float> Sequence::feed(std::span<const int32_t> tokens, Logits wanted,
                                      const AfterStep& after_step) {
  for (int64_t done = 0;;) {
    const std::span<const int32_t> rest = tokens.subspan(done);
    const int64_t count = std::min(chunk(wanted), std::ssize(rest));
    const bool is_last = count == std::ssize(rest);
    const std::span<const float> logits =
        step(rest.first(count), is_last || wanted == Logits::all ? wanted : Logits::none);
    done += count;
    if (after_step && !after_step(done, logits)) return {};
    if (is_last) return logits;
  }
}

void Sequence::rewind(int64_t length) {
  if (length >= std::ssize(history_)) return;
  if (!batch_.can_rewind())
    fail("node '{}' keeps state that cannot be taken back to an earlier token", batch_.unrewindable_node());
  history_.resize(length);
  if (length < text_.length()) batch_.pages().cut(text_, batch_.can_resume(text_, length) ? length : 0);
}

}  // namespace ck
