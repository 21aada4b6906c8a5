#include "language/reply_stream.hpp"

#include <utility>

namespace ck {
namespace {

constexpr std::string_view analysis_start = "<think>";
constexpr std::string_view analysis_end = "</think>";
constexpr std::string_view message_gap = "\n\n";

}  // namespace

std::optional<ChannelMarkers> ChannelMarkers::of(const Tokenizer& tokenizer) {
  const auto start = tokenizer.find("<|start|>");
  const auto channel = tokenizer.find("<|channel|>");
  const auto message = tokenizer.find("<|message|>");
  const auto end = tokenizer.find("<|end|>");
  if (!start || !channel || !message || !end) return std::nullopt;
  return ChannelMarkers{*start, *channel, *message, *end};
}

ReplyStream::ReplyStream(const Tokenizer& tokenizer, std::span<const TokenId> context)
    : stream_(tokenizer, context) {}

ReplyStream::ReplyStream(const Tokenizer& tokenizer)
    : stream_(tokenizer), markers_(ChannelMarkers::of(tokenizer)) {}

std::string ReplyStream::push(TokenId id) {
  if (!markers_) return stream_.push(id);
  if (id == markers_->message) return open_message();
  if (id == markers_->end) return close_message();
  if (id == markers_->start || id == markers_->channel) {
    header_ = header_.value_or("") + ' ';
    return {};
  }
  if (!header_) return stream_.push(id);
  *header_ += stream_.push(id);
  return {};
}

// An analysis that is cut short stays open, as with other models.
std::string ReplyStream::finish() { return stream_.finish(); }

std::string ReplyStream::open_message() {
  const std::string header = std::exchange(header_, std::nullopt).value_or("");
  std::string text;
  if (header.find(" analysis") != std::string::npos && !std::exchange(thinking_, true)) text = analysis_start;
  if (const size_t recipient = header.find("to="); recipient != std::string::npos)
    text += header.substr(recipient) + '\n';
  return text;
}

std::string ReplyStream::close_message() {
  std::string text = stream_.finish();
  if (std::exchange(thinking_, false)) text += analysis_end;
  return text += message_gap;
}

std::string_view without_analysis(std::string_view reply) {
  while (reply.starts_with(analysis_start)) {
    const size_t end = reply.find(analysis_end);
    if (end == std::string_view::npos) return {};
    reply.remove_prefix(end + analysis_end.size());
    if (reply.starts_with(message_gap)) reply.remove_prefix(message_gap.size());
  }
  return reply;
}

}  // namespace ck
