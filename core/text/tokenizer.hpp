#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "support/file.hpp"
#include "text/token.hpp"

namespace ck {

struct DecoderSpec;
struct TokenizerSpec;

struct EncodeOptions {
  /// Whether to put the tokenizer's own tokens, such as BOS and EOS, around the text.
  bool add_special_tokens = true;
  /// A special token's spelling that overlaps one of these stays text: what a user typed in a chat message.
  std::vector<TextRange> literal;
  /// Whether all outside `literal` is a chat template's own text.
  bool is_chat = false;
};

/// What an encoder reads: a text or a pair, with the tokenizer's own tokens around them.
struct Encoding {
  std::vector<TokenId> ids;
  /// For each id. They are all 0 where `transformers` gives the model none.
  std::vector<int32_t> types;
  /// How many tokens did not fit.
  int64_t cut = 0;
};

/// A tokenizer that gives the results of Hugging Face's `tokenizers`. Any thread may use it.
class Tokenizer {
 public:
  static constexpr size_t max_text_bytes = 250'000'000;

  /// That one file. A model's tokenizer is load_tokenizer() of its folder.
  static Tokenizer load(const fs::path& tokenizer_json);
  explicit Tokenizer(TokenizerSpec spec);
  Tokenizer(Tokenizer&&) noexcept;
  Tokenizer& operator=(Tokenizer&&) noexcept;
  ~Tokenizer();

  /// Fails on invalid UTF-8.
  std::vector<TokenId> encode(std::string_view text, const EncodeOptions& options = {}) const;
  /// Cuts the texts, the longer first, until the whole has at most `max_length` tokens. 0 sets no limit.
  Encoding encode_input(std::string_view first, std::optional<std::string_view> second,
                        int64_t max_length) const;
  /// Skips special tokens and ids outside the vocabulary. Broken characters become U+FFFD.
  std::string decode(std::span<const TokenId> ids) const;

  /// One more than the highest id.
  TokenId size() const;
  /// The id of an added token, or of a token as the vocabulary spells it.
  std::optional<TokenId> find(std::string_view token) const;
  std::vector<std::string> special_tokens() const;
  /// What `add_special_tokens` puts before a text.
  std::span<const TokenId> prefix() const;
  /// Whether encode_input() drops the start of a text, and not its end.
  bool cuts_from_left() const;

 private:
  friend class TextStream;
  /// Empty for a token that decoding skips.
  std::string_view visible_spelling(TokenId id) const;
  const DecoderSpec& decoder() const;

  struct Parts;
  std::unique_ptr<const Parts> parts_;
};

}  // namespace ck
