#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "text/tokenizer.hpp"

namespace ck {

/// Decodes tokens as they come. Each part is valid UTF-8, and together they equal Tokenizer::decode().
class TextStream {
 public:
  /// `context` is the text being continued. It is not output, but after it a leading space is kept.
  /// The tokenizer must stay in place while the stream is used.
  explicit TextStream(const Tokenizer& tokenizer, std::span<const TokenId> context = {});

  /// The bytes that a token adds to a text, as its `first` token or a later one. Nothing for a token that is
  /// skipped, and for a first one after which the next might still lose its start.
  static std::optional<std::string> bytes_of(const Tokenizer& tokenizer, TokenId id, bool first);

  /// The text that later tokens can no longer change.
  std::string push(TokenId id);
  /// The text that was held back.
  std::string finish();

 private:
  std::string push_bytes(std::string_view bytes);
  std::string push_fallback_byte(char byte);
  std::string release_held();
  std::string strip_start(std::string text);

  const Tokenizer* tokenizer_;
  bool started_;
  int64_t strips_left_;
  std::string held_;
  size_t held_valid_ = 0;    ///< How much of a run of fallback bytes is whole characters.
  bool run_broken_ = false;  ///< The run of fallback bytes can no longer be valid.
};

}  // namespace ck
