#include "streams.hpp"

#include <algorithm>

#include "bench.hpp"
#include "support/arithmetic.hpp"

namespace ck::cli {

Streams::Streams(Engine& engine, int threads, int64_t count, int64_t context, int64_t depth)
    : batch_(engine, {.threads = threads,
                      .context = context,
                      .sequences = count,
                      .cache_tokens =
                          count * round_up(context, PageTable::slots) + (depth > 0 ? PageTable::slots : 0),
                      .keeps_texts = depth > 0,
                      .most_snapshots = depth > 0 && count == 1 ? 1 : 0}),
      depth_(depth) {
  if (batch_.sequences() < count) {
    fail("on these kernels a step of this model takes at most {} of the {} sequences", batch_.sequences(),
         count);
  }
  batch_.load_weights();  // First, as it says if the context cannot fit.
  tokens_ = random_tokens(context + count, batch_.vocab());
  for (int64_t i = 0; i < count; ++i) texts_.push_back(batch_.pages().empty_text(context));
}

void Streams::add_piece(size_t stream, int64_t count) {
  CachedText& text = texts_[stream];
  if (!batch_.pages().make_room(text, count)) fail("the KV cache has no room for {} more tokens", count);
  pieces_.push_back({&text, std::span(tokens_).subspan(stream + text.length(), count)});
}

void Streams::run_pieces(int64_t rows_of_logits) {
  if (!batch_.run(pieces_, rows_of_logits)) {
    for (CachedText& text : texts_) batch_.pages().cut(text, 0);
    if (snapshot_) batch_.pages().cut(*snapshot_, 0);
    snapshot_.reset();
  }
  pieces_.clear();
}

void Streams::set_length(int64_t length) {
  for (CachedText& text : texts_) {
    if (text.length() > length) batch_.pages().cut(text, batch_.can_resume(text, length) ? length : 0);
  }
  while (true) {
    const auto behind =
        std::ranges::find_if(texts_, [&](const CachedText& text) { return text.length() < length; });
    if (behind == texts_.end()) return;
    const int64_t rest = length - behind->length();
    add_piece(behind - texts_.begin(), std::min(rest, batch_.chunk()));
    run_pieces(rest <= batch_.chunk() ? 1 : 0);
  }
}

void Streams::return_to_depth() {
  CachedText& text = texts_.front();
  if (snapshot_) {
    batch_.pages().cut(text, 0);
    return batch_.pages().share(*snapshot_, depth_, text);
  }
  set_length(depth_);
  if (batch_.snapshots() > 0)
    batch_.pages().share(text, depth_, snapshot_.emplace(batch_.pages().empty_text(depth_)));
}

void Streams::decode_to(int64_t length) {
  while (texts_.front().length() < length) {
    for (size_t stream = 0; stream < texts_.size(); ++stream) add_piece(stream, 1);
    run_pieces(std::ssize(texts_));
  }
}

}  // namespace ck::cli
