#include "train/data/chat_turn.hpp"

#include <algorithm>

#include "support/error.hpp"
#include "train/data/chat_omissions.hpp"
#include "train/data/chat_record.hpp"
#include "train/data/json_edit.hpp"

namespace ck {
namespace {

struct ReasoningTags {
  std::string_view open, close;
};

constexpr ReasoningTags reasoning_tags[] = {{"<think>", "</think>"},
                                            {"<thought>", "</thought>"},
                                            {"<thinking>", "</thinking>"},
                                            {"<reasoning>", "</reasoning>"},
                                            {"<seed:think>", "</seed:think>"},
                                            {"[THINK]", "[/THINK]"},
                                            {"<|START_THINKING|>", "<|END_THINKING|>"},
                                            {"<|channel>thought", "<channel|>"},
                                            {"<|inner_prefix|>", "<|inner_suffix|>"},
                                            {"Here are my reasoning steps:", "[BEGIN FINAL RESPONSE]"},
                                            {"◁think▷", "◁/think▷"}};
constexpr std::string_view blanks = " \t\r\n";

std::string_view trim_start(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(blanks), text.size()));
}
std::string_view trim_end(std::string_view text) { return text.substr(0, text.find_last_not_of(blanks) + 1); }

/// `text` after its white space and `tag`, or all of it if that is not how it starts.
std::string_view after_tag(std::string_view text, std::string_view tag) {
  return trim_start(text).starts_with(tag) ? trim_start(text).substr(tag.size()) : text;
}

size_t occurrences(std::string_view text, std::string_view part) {
  size_t count = 0;
  for (size_t at = text.find(part); at != std::string_view::npos; at = text.find(part, at + part.size()))
    ++count;
  return count;
}

size_t end_of_messages(const RenderedChat& chat) {
  return chat.from_messages.empty() ? 0 : chat.from_messages.back().second;
}

/// The block of reasoning with which a prompt ends: one left open, or an empty one.
struct PromptBlock {
  /// Null if there is none.
  const ReasoningTags* tags = nullptr;
  size_t start = 0;
  bool is_open = false;

  bool is_closed() const { return tags != nullptr && !is_open; }
};

PromptBlock block_of(const RenderedChat& prompt) {
  const size_t markup = end_of_messages(prompt);
  for (const ReasoningTags& tags : reasoning_tags) {
    std::string_view before = trim_end(std::string_view(prompt.text).substr(markup));
    const bool closed = before.ends_with(tags.close);
    if (closed) before.remove_suffix(tags.close.size());
    const bool opened = trim_end(before).ends_with(tags.open);
    if (opened) before = before.substr(0, trim_end(before).size() - tags.open.size());
    if (opened || closed) return {&tags, markup + before.size(), !closed};
  }
  return {.start = prompt.text.size()};
}

struct Reasoning {
  std::string_view key;
  /// Without tags and the white space around it.
  std::string_view thought;
  /// If it is in the content: that up to the answer proper.
  std::string_view written;
  const ReasoningTags* tags;
  /// The message without it.
  Json rest;
};

/// With `only`, other tags are ordinary text.
std::optional<Reasoning> reasoning_of(const Json& message, const ReasoningTags* only) {
  const std::string_view content = content_of_message(message);
  const std::initializer_list<std::string_view> keys{"reasoning_content", "thinking", "reasoning"};
  for (const std::string_view key : keys) {
    const std::string_view thought = trim_end(trim_start(message.string_or(key, "")));
    if (!thought.empty()) return Reasoning{key, thought, {}, nullptr, without_members(message, keys)};
  }
  for (const ReasoningTags& tags : reasoning_tags) {
    const size_t close = content.rfind(tags.close);
    if (close == std::string_view::npos || (only != nullptr && only != &tags)) continue;
    const std::string_view proper = trim_start(content.substr(close + tags.close.size()));
    return Reasoning{"content", trim_end(trim_start(after_tag(content.substr(0, close), tags.open))),
                     content.substr(0, content.size() - proper.size()), &tags,
                     with_member(message, "content", json_string(proper))};
  }
  return std::nullopt;
}

bool keeps(const Reasoning& reasoning, const RenderedChat& with, const RenderedChat& without) {
  if (reasoning.written.empty()) return with.text != without.text;
  // Some templates know it only under its own key, and write an empty block before that in the content.
  const size_t found = with.text.rfind(reasoning.written);
  if (found != std::string::npos &&
      trim_end(std::string_view(with.text).substr(0, found)).ends_with(reasoning.tags->close))
    return false;
  return reasoning.thought.empty() ||
         occurrences(with.text, reasoning.thought) > occurrences(without.text, reasoning.thought);
}

/// What follows a prompt that has opened the block, up to the answer proper.
std::string rest_of_block(std::string_view prompt, const ReasoningTags& tags,
                          const std::optional<Reasoning>& reasoning) {
  const std::string_view padding = prompt.substr(trim_end(prompt).size());
  if (reasoning && !reasoning->written.empty()) {
    const std::string_view rest = after_tag(reasoning->written, tags.open);
    return std::string(rest.substr(rest.starts_with(padding) ? padding.size() : 0));
  }
  return fmt::format("{0}{1}{2}{1}{1}", reasoning ? reasoning->thought : "", padding, tags.close);
}

/// The switches that the record leaves unset are turned on.
Json with_thinking(const std::optional<Json>& arguments) {
  Json result = arguments.value_or(Json::parse("{}", "record"));
  for (const std::string_view key : {"enable_thinking", "thinking"}) {
    if (arguments && arguments->find(key)) return *arguments;
    result = with_member(result, key, Json::parse("true", "record"));
  }
  return result;
}

/// Where the last message of `answered` starts, after the first `size` bytes of its prompt. Some templates
/// change the earlier turns once an answer follows, and then it is found by the markup with which those end.
size_t answer_start(const RenderedChat& prompt, size_t size, const RenderedChat& answered) {
  const std::string_view asked = std::string_view(prompt.text).substr(0, size);
  if (answered.text.starts_with(asked)) return size;
  const std::string_view cue = asked.substr(end_of_messages(prompt));
  std::string markup = answered.text;
  for (const auto& [begin, end] : answered.from_messages)
    markup.replace(begin, end - begin, end - begin, '\0');
  const size_t found = cue.empty() ? std::string::npos : markup.rfind(cue);
  if (found == std::string::npos) {
    fail(
        "the chat template does not write an answer after its own prompt for one; give \"input_ids\" and "
        "\"labels\" instead");
  }
  return found + cue.size();
}

/// The answer is `lead`, and then `answered` from `start` on.
Turn join_turn(RenderedChat prompt, const std::string& lead, const RenderedChat& answered, size_t start) {
  return {std::move(prompt), lead + answered.text.substr(start),
          lead.size() + std::max(end_of_messages(answered), start) - start};
}

}  // namespace

Turn render_turn(Chat chat, const ChatTemplate& chat_template, std::time_t now) {
  const auto render_prompt = [&] {
    return chat_template.render_chat(first_messages(chat, chat.messages.size() - 1), true, now);
  };
  const auto with_answer = [&](const Json& message) {
    Chat other = chat;
    other.messages.back() = message;
    return other;
  };
  const Json answer = chat.messages.back();
  RenderedChat prompt = render_prompt();
  PromptBlock block = block_of(prompt);
  const std::optional<Reasoning> reasoning = reasoning_of(answer, block.tags);
  if (reasoning && !reasoning->thought.empty() && block.is_closed()) {
    chat.arguments = with_thinking(chat.arguments);
    prompt = render_prompt();
    block = block_of(prompt);
    if (block.is_closed())
      fail(R"(an answer has reasoning in "{}", but its prompt has thinking turned off)", reasoning->key);
  }

  const RenderedChat answered = chat_template.render_chat(chat, false, now);
  if (answer.find("tool_calls") &&
      renders_as(answered.text, with_answer(without_members(answer, {"tool_calls"})), false, chat_template,
                 now)) {
    fail(R"(the chat template does not write "tool_calls"; put them in "content", or use another template)");
  }
  const RenderedChat bare =
      reasoning ? chat_template.render_chat(with_answer(reasoning->rest), false, now) : answered;
  if ((!reasoning || keeps(*reasoning, answered, bare)) &&
      (block.tags == nullptr || answered.text.starts_with(prompt.text))) {
    const size_t start = answer_start(prompt, prompt.text.size(), answered);
    return join_turn(std::move(prompt), "", answered, start);
  }

  // The template writes the answer as a past one, so its reasoning is put back.
  const ReasoningTags* tags = block.tags != nullptr ? block.tags : reasoning->tags;
  if (tags == nullptr) {
    fail(R"(the chat template does not write "{}"; put it in "content", or use another template)",
         reasoning->key);
  }
  size_t start = answer_start(prompt, block.start, bare);
  const std::string_view tail = std::string_view(bare.text).substr(start);
  const std::string_view proper = after_tag(after_tag(tail, tags->open), tags->close);
  if (proper.size() < tail.size()) start = bare.text.size() - trim_start(proper).size();
  std::string lead;
  if (block.tags == nullptr) lead = reasoning->written;
  if (block.is_open) lead = rest_of_block(prompt.text, *tags, reasoning);
  return join_turn(std::move(prompt), lead, bare, start);
}

}  // namespace ck
