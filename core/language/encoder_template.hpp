#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "chat/chat_template.hpp"
#include "model/encoder_settings.hpp"
#include "text/tokenizer.hpp"

namespace ck {

/// The words that a model which began as a chat model wants around its inputs, as Qwen3's reranker does.
/// Any thread may use it.
class EncoderTemplate {
 public:
  /// `folder` has the chat template, and is read only if the settings ask for that.
  EncoderTemplate(const EncoderSettings& settings, const fs::path& folder);

  /// Whether a pair, or else a single text, goes through it. If not, it goes to the tokenizer as it is.
  bool frames(bool pair) const { return pair ? chat_ || !pair_template_.empty() : frames_texts_; }
  /// What is too long loses the end of its last text. Special tokens' spellings in the texts stay text.
  /// All token types are 0, and the prompt is always pooled.
  Encoding encode(const Tokenizer& tokenizer, std::string_view prompt, std::string_view first,
                  std::optional<std::string_view> second, int64_t max_length) const;

 private:
  RenderedChat render(std::string_view prompt, std::string_view first,
                      std::optional<std::string_view> second) const;
  RenderedChat fill_in(std::string_view prompt, std::string_view query, std::string_view document) const;
  bool chat_shows_pairs() const;

  std::optional<ChatTemplate> chat_;
  std::string pair_template_;
  std::string pair_prompt_;
  bool opens_reply_ = false;
  bool frames_texts_ = false;
  bool chat_takes_pairs_ = false;
};

}  // namespace ck
