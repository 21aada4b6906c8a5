#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "text/text_stream.hpp"

namespace ck {

/// The tokens that frame the messages of which a reply of gpt-oss is made:
/// <|start|>assistant<|channel|>analysis<|message|>The text.<|end|>
struct ChannelMarkers {
  /// None for another kind of vocabulary.
  static std::optional<ChannelMarkers> of(const Tokenizer& tokenizer);

  TokenId start, channel, message, end;
};

/// Turns generated tokens into text, as TextStream does. Of a reply in channels it leaves out the headers,
/// but for those of tool calls, and puts the analysis within <think> and </think>, as other models do
/// themselves.
class ReplyStream {
 public:
  /// Goes on from a text, which has no channels.
  ReplyStream(const Tokenizer& tokenizer, std::span<const TokenId> context);
  /// Begins the assistant's turn in a chat.
  explicit ReplyStream(const Tokenizer& tokenizer);

  std::string push(TokenId id);
  std::string finish();

 private:
  std::string open_message();
  std::string close_message();

  TextStream stream_;
  std::optional<ChannelMarkers> markers_;
  /// What has come of a header, while within one.
  std::optional<std::string> header_;
  bool thinking_ = false;
};

/// Such a reply's text without its analysis.
std::string_view without_analysis(std::string_view reply);

}  // namespace ck
