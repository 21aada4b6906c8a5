#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "language/reply_parser.hpp"
#include "text/text_cutter.hpp"
#include "text/text_stream.hpp"

namespace ck {

/// Turns generated tokens into a Reply, which ends before the first stop string. None cuts a call, or a reply
/// that its plan forces.
class ReplyStream {
 public:
  /// `prompt` matters only to a reply that continues it. Fails on stop strings as a TextCutter does.
  ReplyStream(const Tokenizer& tokenizer, const ReplyOptions& options, std::span<const TokenId> prompt = {},
              std::vector<std::string> stops = {});

  void push(TokenId id, Reply& reply);
  void finish(Reply& reply);

  bool has_stopped() const { return cutter_ && cutter_->stopped(); }
  bool is_reasoning() const { return parser_.is_reasoning(); }
  bool is_in_markup() const { return parser_.is_in_markup(); }

 private:
  void feed(std::string_view coded, Reply& reply);
  void feed_character(std::string_view character, Reply& reply);
  void release_all(Reply& reply);

  TextStream stream_;
  std::optional<TextCutter> cutter_;
  /// What the cutter holds back, with the codes that have come since.
  std::string held_;
  ReplyParser parser_;
};

}  // namespace ck
