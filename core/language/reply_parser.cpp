#include "language/reply_parser.hpp"

#include <algorithm>
#include <utility>

#include "language/call_ids.hpp"
#include "support/split_mix.hpp"
#include "support/utf8.hpp"

namespace ck {
namespace {

// The `text` of a reply in channels has these in place of the headers, as other models write them.
constexpr std::string_view analysis_start = "<think>";
constexpr std::string_view analysis_end = "</think>";
constexpr std::string_view message_gap = "\n\n";

/// The first that has not been ruled out.
Match match_any_pattern(std::string_view text, const std::vector<std::string>& patterns) {
  for (const std::string& pattern : patterns) {
    if (const Match match = match_pattern(text, pattern); match.state != Match::no) return match;
  }
  return {};
}

std::string_view name_at_start(std::string_view text) {
  return text.substr(0, std::ranges::find_if_not(text, is_name_character) - text.begin());
}

bool has_text(std::string_view coded) {
  return std::ranges::any_of(coded,
                             [](char byte) { return !is_white_space(byte) && !Markers::is_code(byte); });
}

[[noreturn]] void fail_as_unclosed() { fail("the model has written a call that is not closed"); }

}  // namespace

ReplyParser::ReplyParser(const Tokenizer& tokenizer, ReplyOptions options)
    : options_(std::move(options)),
      syntax_(tokenizer, options_.is_chat, may_call() ? options_.plan->format : nullptr),
      phase_(!options_.is_chat || options_.start == ReplyStart::answer ? Phase::content
             : options_.start == ReplyStart::reasoning                 ? Phase::reasoning
                                                                       : Phase::opening),
      trims_content_(phase_ == Phase::reasoning ||
                     (options_.is_chat && phase_ == Phase::content && !options_.continues)) {}

void ReplyParser::push(std::string_view coded, Reply& reply) {
  if (!syntax_.reasoning.channels) reply.text += Markers::without_codes(coded);
  rest_ += coded;
  while (!rest_.empty() && advance(reply)) {
  }
}

void ReplyParser::finish(Reply& reply) {
  has_ended_ = true;
  push({}, reply);
  if (is_reasoning()) reply.reasoning += std::exchange(reasoning_gap_, {});
  if (reply.calls.empty()) reply.content += std::exchange(content_gap_, {});
}

bool ReplyParser::is_in_markup() const {
  if (phase_ != Phase::opening && phase_ != Phase::reasoning && phase_ != Phase::content) return true;
  if (!syntax_.calls) return false;
  return match_marker(rest_, syntax_.calls->tag).state == Match::yes || match_call(rest_).tool != nullptr;
}

bool ReplyParser::advance(Reply& reply) {
  switch (phase_) {
    case Phase::opening:
      return read_opening(reply);
    case Phase::header:
      return read_header(reply);
    case Phase::arguments:
      return read_arguments(reply);
    case Phase::tail:
      return read_tail(reply);
    case Phase::between_calls:
      return read_between_calls(reply);
    default:
      return read_text(reply);
  }
}

bool ReplyParser::read_opening(Reply& reply) {
  const bool may_be_header = syntax_.reasoning.channels && may_call();
  const size_t gap = may_be_header ? 0 : leading_white_space(rest_);
  const Match open = match_marker(std::string_view(rest_).substr(gap),
                                  may_be_header ? channel_recipient : syntax_.reasoning.open);
  if (open.state == Match::undecided && !has_ended_) return false;
  phase_ = open.state != Match::yes ? Phase::content : may_be_header ? Phase::header : Phase::reasoning;
  if (!is_reasoning()) return true;
  take(gap + open.size, reply);
  trims_content_ = true;
  return true;
}

bool ReplyParser::read_text(Reply& reply) {
  for (size_t offset = 0; offset < rest_.size(); ++offset) {
    const Match::State found = read_marker(offset, reply);
    if (found != Match::no) return found == Match::yes;
  }
  add_text(take(rest_.size(), reply), reply);
  return false;
}

Match::State ReplyParser::read_marker(size_t offset, Reply& reply) {
  const std::string_view text = std::string_view(rest_).substr(offset);
  Match::State state = Match::no;
  const auto meets = [&](const Match& match) {
    if (state == Match::no && (match.state == Match::yes || !has_ended_)) state = match.state;
    return state == Match::yes;
  };
  const auto pass = [&](size_t size) {
    add_text(take(offset, reply), reply);
    rest_.erase(0, size);
  };
  const auto& [open, close, channels] = syntax_.reasoning;
  // Within a value of a schema, all is part of that value.
  const bool is_value = options_.plan && options_.plan->schema && !is_reasoning() &&
                        (!reply.content.empty() || has_text(std::string_view(rest_).substr(0, offset)));
  if (channels) {
    if (meets(match_marker(text, channels->start)) || meets(match_marker(text, channels->channel))) {
      pass(0);
      phase_ = Phase::header;
    } else if (meets(match_marker(text, channels->end))) {
      pass(channels->end.size());
      reply.text.append(is_reasoning() ? analysis_end : "").append(message_gap);
      phase_ = Phase::content;
    }
  } else if ((is_reasoning() || has_open_reasoning_) && meets(match_marker(text, close))) {
    pass(close.size());
    phase_ = Phase::content;
    has_open_reasoning_ = false;
  } else if (Markers::has_code(open) && meets(match_marker(text, open))) {
    pass(open.size());
    phase_ = Phase::reasoning;
    trims_content_ = true;
  } else if (const CallStart start = may_call() && !is_value ? match_call(text) : CallStart(); meets(start)) {
    pass(start.size);
    has_open_reasoning_ |= is_reasoning();
    if (start.tool != nullptr) begin_call(start, reply);
  }
  if (state == Match::undecided) pass(0);
  return state;
}

ReplyParser::CallStart ReplyParser::match_call(std::string_view text) const {
  for (const std::string& opener : syntax_.calls->openers) {
    const Match match = match_marker(text, opener);
    if (match.state == Match::undecided) return {match};
    if (match.state == Match::no) continue;
    const CallStart start = match_from_head(text, match.size);
    if (!has_ended_ || start.state != Match::undecided) return start;
    // The reply was cut here. Without a tag, only a tool's name tells that a call had begun.
    if (start.tool == nullptr && syntax_.calls->tag.empty()) return {};
    return {{Match::yes, text.size()}, start.tool, start.has_arguments};
  }
  return {};
}

ReplyParser::CallStart ReplyParser::match_from_head(std::string_view text, size_t offset) const {
  const CallFormat& format = *syntax_.calls;
  const Match head = match_pattern(text.substr(offset), format.head);
  if (head.state != Match::yes) return {head};
  offset += head.size;
  const std::string_view name = name_at_start(text.substr(offset));
  offset += name.size();
  if (offset == text.size()) {
    const auto may_follow = [&](const Tool& tool) { return tool.name.starts_with(name); };
    return {{std::ranges::any_of(options_.plan->tools, may_follow) ? Match::undecided : Match::no}};
  }
  const Tool* tool = find_tool(name);
  if (tool == nullptr) return {};
  const Match middle = match_any_pattern(text.substr(offset), format.middles);
  if (middle.state != Match::no || !format.no_arguments) return {{middle.state, offset + middle.size}, tool};
  const Match none = match_pattern(text.substr(offset), *format.no_arguments);
  if (none.state != Match::yes) return {none};
  offset += none.size;
  return {{match_any_pattern(text.substr(offset), format.tails).state, offset}, tool, false};
}

const Tool* ReplyParser::find_tool(std::string_view name) const {
  const auto found = std::ranges::find(options_.plan->tools, name, &Tool::name);
  return found == options_.plan->tools.end() ? nullptr : &*found;
}

void ReplyParser::begin_call(const CallStart& start, Reply& reply) {
  const CallFormat& format = *syntax_.calls;
  const Tool& tool = *start.tool;
  reply.calls.push_back({new_call_id(format, split_mix(options_.seed, reply.calls.size())), tool.name,
                         start.has_arguments ? "" : "{}"});
  if (format.notation == Notation::tags) {
    arguments_ = TagReader(tool, *options_.plan);
  } else {
    arguments_ = ValueReader(format.quote);
  }
  phase_ = start.has_arguments ? Phase::arguments : Phase::tail;
  trims_content_ = true;
}

bool ReplyParser::read_arguments(Reply& reply) {
  std::string& json = reply.calls.back().arguments;
  const auto read = [&](auto& reader) {
    take(reader.read(rest_, json), reply);
    return reader.is_done();
  };
  if (!std::visit(read, arguments_)) return false;
  if (!json.starts_with('{')) fail("the model has written a call whose arguments are no object");
  phase_ = Phase::tail;
  return read_tail(reply);
}

bool ReplyParser::read_tail(Reply& reply) {
  const Match tail = match_any_pattern(rest_, syntax_.calls->tails);
  if (tail.state == Match::no) fail_as_unclosed();
  if (tail.state == Match::undecided) return false;
  take(tail.size, reply);
  phase_ = syntax_.calls->separator.empty() ? Phase::content : Phase::between_calls;
  return true;
}

bool ReplyParser::read_between_calls(Reply& reply) {
  const Match closer = match_pattern(rest_, syntax_.calls->closer);
  if (closer.state == Match::yes) {
    take(closer.size, reply);
    phase_ = Phase::content;
  }
  if (closer.state != Match::no) return closer.state == Match::yes;
  const Match separator = match_pattern(rest_, syntax_.calls->separator);
  const CallStart start =
      separator.state == Match::yes ? match_from_head(rest_, separator.size) : CallStart{separator};
  if (start.state == Match::no) fail_as_unclosed();
  const bool is_cut_after_name = has_ended_ && start.tool != nullptr;
  if (start.state == Match::undecided && !is_cut_after_name) return false;
  take(start.state == Match::yes ? start.size : rest_.size(), reply);
  begin_call(start, reply);
  return true;
}

bool ReplyParser::read_header(Reply& reply) {
  const Channels& tokens = *syntax_.reasoning.channels;
  const size_t end = rest_.find(tokens.message);
  if (end == std::string::npos) return false;
  std::string header = utf8::replace_all(std::string_view(rest_).substr(0, end), tokens.constrain, " ");
  for (const std::string& token : {tokens.start, tokens.channel})
    header = utf8::replace_all(header, token, " ");
  rest_.erase(0, end + tokens.message.size());
  open_message(utf8::replace_all(Markers::without_codes(header), "  ", " "), reply);
  return true;
}

void ReplyParser::open_message(const std::string& header, Reply& reply) {
  const size_t to = header.find(" to=");
  const std::string recipient = to == std::string::npos ? "" : header.substr(to + 1) + '\n';
  if (const size_t at = header.find(channel_recipient); at != std::string::npos && may_call()) {
    if (const Tool* tool =
            find_tool(name_at_start(std::string_view(header).substr(at + channel_recipient.size())))) {
      reply.text += recipient;
      return begin_call({{}, tool}, reply);
    }
  }
  phase_ = header.find(" analysis") == std::string::npos ? Phase::content : Phase::reasoning;
  reply.text.append(is_reasoning() ? analysis_start : "").append(recipient);
  if (!(is_reasoning() ? reply.reasoning : reply.content).empty())
    (is_reasoning() ? reasoning_gap_ : content_gap_) = message_gap;
  add_text(recipient, reply);
}

void ReplyParser::add_text(std::string_view text, Reply& reply) {
  const bool reasons = is_reasoning();
  std::string& part = reasons ? reply.reasoning : reply.content;
  std::string& gap = reasons ? reasoning_gap_ : content_gap_;
  const bool goes_on = options_.continues && options_.start == ReplyStart::reasoning;
  if (part.empty() && (reasons ? !goes_on : trims_content_)) {
    gap.clear();
    text.remove_prefix(leading_white_space(text));
  }
  const std::string_view settled = reasons || may_call() ? without_trailing_white_space(text) : text;
  if (!settled.empty()) part.append(std::exchange(gap, {})).append(settled);
  gap += text.substr(settled.size());
}

// Only in channels is `text` anything but all that was pushed.
std::string ReplyParser::take(size_t size, Reply& reply) {
  std::string text = Markers::without_codes(std::string_view(rest_).substr(0, size));
  rest_.erase(0, size);
  if (syntax_.reasoning.channels) reply.text += text;
  return text;
}

std::string_view without_analysis(std::string_view text) {
  while (text.starts_with(analysis_start)) {
    const size_t end = text.find(analysis_end);
    if (end == std::string_view::npos) return {};
    text.remove_prefix(end + analysis_end.size());
    if (text.starts_with(message_gap)) text.remove_prefix(message_gap.size());
  }
  return text;
}

}  // namespace ck
