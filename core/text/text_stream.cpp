#include "text/text_stream.hpp"

#include <algorithm>
#include <charconv>
#include <optional>
#include <utility>

#include "support/utf8.hpp"
#include "text/byte_alphabet.hpp"
#include "text/tokenizer_spec.hpp"

namespace ck {
namespace {

using Bytes = DecoderSpec::Bytes;
using State = utf8::Character::State;

/// The byte of a token such as <0x0A>.
std::optional<char> fallback_byte(std::string_view token) {
  if (token.size() != 6 || !token.starts_with("<0x") || !token.ends_with('>')) return std::nullopt;
  uint8_t byte = 0;
  if (std::from_chars(&token[3], &token[5], byte, 16).ptr != &token[5]) return std::nullopt;
  return static_cast<char>(byte);
}

/// What one token decodes to by itself.
struct Piece {
  std::string bytes;
  Bytes kind;  ///< `none` if they are whole characters.
};

Piece piece_of(const DecoderSpec& decoder, std::string_view spelling, bool first) {
  std::string token(spelling);
  if (first && !decoder.dropped_from_first_token.empty()) {
    token = utf8::replace_all(token, decoder.dropped_from_first_token, "");
  }
  for (const stage::Replace& edit : decoder.replacements)
    token = utf8::replace_all(token, edit.from, edit.to);

  if (decoder.bytes == Bytes::byte_level)
    return {byte_alphabet::read(token).value_or(token), Bytes::byte_level};
  if (decoder.bytes == Bytes::fallback) {
    if (const auto byte = fallback_byte(token)) return {std::string(1, *byte), Bytes::fallback};
  }
  if (!first) {
    const bool continues = !decoder.continuation.empty() && token.starts_with(decoder.continuation);
    token = continues ? token.substr(decoder.continuation.size()) : decoder.separator + token;
  }
  for (const stage::Replace& edit : decoder.clean_up) token = utf8::replace_all(token, edit.from, edit.to);
  return {std::move(token), Bytes::none};
}

std::string replacement_characters(size_t count) {
  std::string text;
  for (size_t i = 0; i < count; ++i) text += utf8::replacement_character;
  return text;
}

}  // namespace

TextStream::TextStream(const Tokenizer& tokenizer, std::span<const TokenId> context)
    : tokenizer_(&tokenizer),
      started_(
          std::ranges::any_of(context, [&](TokenId id) { return !tokenizer.visible_spelling(id).empty(); })),
      strips_left_(started_ ? 0 : tokenizer.decoder().strip_count) {}

std::optional<std::string> TextStream::bytes_of(const Tokenizer& tokenizer, TokenId id, bool first) {
  const std::string_view spelling = tokenizer.visible_spelling(id);
  if (spelling.empty()) return std::nullopt;
  Piece piece = piece_of(tokenizer.decoder(), spelling, first);
  if (!first) return std::move(piece.bytes);
  TextStream stream(tokenizer);
  std::string bytes = stream.strip_start(std::move(piece.bytes));
  if (stream.strips_left_ > 0) return std::nullopt;
  return bytes;
}

std::string TextStream::push(TokenId id) {
  const std::string_view spelling = tokenizer_->visible_spelling(id);
  if (spelling.empty()) return {};
  const Piece piece = piece_of(tokenizer_->decoder(), spelling, !std::exchange(started_, true));
  if (piece.kind == Bytes::byte_level) return strip_start(push_bytes(piece.bytes));
  if (piece.kind == Bytes::fallback) return strip_start(push_fallback_byte(piece.bytes[0]));
  return strip_start(release_held() + piece.bytes);
}

std::string TextStream::finish() { return strip_start(release_held()); }

// Holds back an unfinished character and nothing else.
std::string TextStream::push_bytes(std::string_view bytes) {
  held_ += bytes;
  std::string text;
  std::string_view rest = held_;
  while (!rest.empty()) {
    const utf8::Character next = utf8::front(rest);
    if (next.state == State::unfinished) break;
    text += next.valid() ? rest.substr(0, next.size) : utf8::replacement_character;
    rest.remove_prefix(next.size);
  }
  held_.erase(0, held_.size() - rest.size());
  return text;
}

// One bad byte turns every byte of its run into U+FFFD, so whole characters too must wait for the run's end.
std::string TextStream::push_fallback_byte(char byte) {
  if (run_broken_) return replacement_characters(1);
  held_ += byte;
  const State state = utf8::front(std::string_view(held_).substr(held_valid_)).state;
  if (state == State::valid) held_valid_ = held_.size();
  if (state != State::invalid) return {};
  std::string text = release_held();
  run_broken_ = true;
  return text;
}

std::string TextStream::release_held() {
  std::string held = std::exchange(held_, {});
  run_broken_ = false;
  if (std::exchange(held_valid_, 0) == held.size()) return held;
  return replacement_characters(tokenizer_->decoder().bytes == Bytes::fallback ? held.size() : 1);
}

std::string TextStream::strip_start(std::string text) {
  const std::string& strip = tokenizer_->decoder().strip;
  std::string_view rest = text;
  for (; strips_left_ > 0 && rest.starts_with(strip); --strips_left_) rest.remove_prefix(strip.size());
  text.erase(0, text.size() - rest.size());
  if (!text.empty()) strips_left_ = 0;
  return text;
}

}  // namespace ck
