#include "language/reply_stream.hpp"

#include <utility>

#include "support/utf8.hpp"

namespace ck {

ReplyStream::ReplyStream(const Tokenizer& tokenizer, const ReplyOptions& options,
                         std::span<const TokenId> prompt, std::vector<std::string> stops)
    : stream_(tokenizer, options.continues ? prompt : prompt.first(0)), parser_(tokenizer, options) {
  if (!stops.empty() && !(options.plan && options.plan->is_forced())) cutter_.emplace(std::move(stops));
}

void ReplyStream::push(TokenId id, Reply& reply) {
  const bool was_reasoning = parser_.is_reasoning();
  const std::optional<char> code = parser_.markers().code_of(id);
  feed(code ? stream_.finish() + *code : stream_.push(id), reply);
  // The stream holds back a run of byte tokens, which is how some vocabularies spell a newline.
  if (cutter_ && !is_in_markup() && cutter_->would_stop(TextStream(stream_).finish()))
    feed(stream_.finish(), reply);
  if (was_reasoning || parser_.is_reasoning()) ++reply.reasoning_tokens;
}

void ReplyStream::finish(Reply& reply) {
  feed(stream_.finish(), reply);
  if (cutter_ && !has_stopped()) release_all(reply);
  parser_.finish(reply);
}

// Character by character, so that where the tokens end does not matter.
void ReplyStream::feed(std::string_view coded, Reply& reply) {
  if (!cutter_) return parser_.push(coded, reply);
  while (!coded.empty() && !has_stopped()) {
    const size_t size = utf8::front(coded).size;
    feed_character(coded.substr(0, size), reply);
    coded.remove_prefix(size);
  }
}

void ReplyStream::feed_character(std::string_view character, Reply& reply) {
  held_ += character;
  if (is_in_markup()) return release_all(reply);
  size_t safe = cutter_->push(Markers::without_codes(character)).size();
  size_t size = 0;
  for (; size < held_.size() && (safe > 0 || Markers::is_code(held_[size])); ++size)
    safe -= Markers::is_code(held_[size]) ? 0 : 1;
  parser_.push(std::string_view(held_).substr(0, size), reply);
  held_.erase(0, size);
  if (has_stopped()) reply.stop_string = cutter_->stop();
}

void ReplyStream::release_all(Reply& reply) {
  cutter_->finish();
  parser_.push(std::exchange(held_, {}), reply);
}

}  // namespace ck
