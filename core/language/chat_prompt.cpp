#include "language/chat_prompt.hpp"

#include <algorithm>
#include <array>
#include <random>

#include <boost/json/value.hpp>

#include "language/call_ids.hpp"
#include "language/call_writer.hpp"
#include "language/chat_draft.hpp"
#include "language/chat_messages.hpp"
#include "language/reply_parser.hpp"
#include "support/json_parser.hpp"

namespace ck {
namespace {

/// A text that no message has, and that a template passes on as it is.
std::string new_tag() {
  std::random_device random;
  return fmt::format("TAG{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random());
}

std::string_view text_at(const boost::json::object& object, std::string_view key) {
  const boost::json::value* text = object.if_contains(key);
  return text == nullptr ? std::string_view() : text->as_string();
}

class PromptMaker {
 public:
  PromptMaker(const ChatRequest& request, const Language& language)
      : request_(request),
        language_(language),
        template_(language.chat_template()),
        given_(request.messages.items()),
        reasoning_(ReasoningFormat::of(language.required_tokenizer())) {}

  ChatPrompt make() {
    if (given_.empty()) request_.messages.reject("there is no message");
    for (const Json& message : given_) draft_.messages.emplace_back(read_message(message));
    add_tools();
    add_arguments();
    for (size_t i = 0; i < given_.size(); ++i) adapt(draft_.messages[i].as_object(), given_[i]);
    RenderedChat rendered = request_.continues ? render_unfinished() : render();
    check_that_calls_are_shown(rendered.text);
    if (!fence_.empty()) rendered = without_fences(rendered, fence_);
    return {language_.encode(rendered), start_after(rendered), may_reason(rendered.text)};
  }

 private:
  void add_tools() {
    const auto is_of_tools = [](const boost::json::value& message) {
      return message.at("role") == "tool" || message.as_object().contains("tool_calls");
    };
    if (!request_.tools && std::ranges::none_of(draft_.messages, is_of_tools)) return;
    support_ = language_.tool_support();
    if (support_.needs_written_calls) fence_ = new_tag();
    if (!request_.tools) return;
    if (support_.format == nullptr) request_.tools->reject(support_.problem);
    draft_.tools = parse_json(request_.tools->dump()).as_array();
  }

  void add_arguments() {
    if (request_.arguments && !request_.arguments->is_object())
      request_.arguments->reject("expected an object");
    if (request_.arguments) draft_.arguments = parse_json(request_.arguments->dump()).as_object();
    if (!request_.reasoning_effort) return;
    constexpr std::array<std::string_view, 7> efforts{"none", "minimal", "low", "medium",
                                                      "high", "xhigh",   "max"};
    const auto* effort = std::ranges::find(efforts, request_.reasoning_effort->string());
    if (effort == efforts.end())
      request_.reasoning_effort->reject("expected none, minimal, low, medium, high, xhigh or max");
    draft_.arguments.emplace("enable_thinking", *effort != "none");
    // gpt-oss knows only the three in the middle.
    draft_.arguments.emplace("reasoning_effort",
                             reasoning_.channels ? *std::clamp(effort, &efforts[2], &efforts[4]) : *effort);
  }

  void adapt(boost::json::object& message, const Json& given) {
    if (message["role"] == "developer" && !template_.mentions("'developer'") &&
        !template_.mentions("\"developer\""))
      message["role"] = "system";
    if (reasoning_.channels && message["role"] == "assistant") adapt_to_channels(message);
    if (support_.format == nullptr) return;
    const CallFormat& format = *support_.format;
    const auto adapt_id = [&](boost::json::object& object, std::string_view key) {
      if (format.has_short_ids) object[key] = call_id_for(format, text_at(object, key));
    };
    if (message["role"] == "tool") adapt_id(message, "tool_call_id");
    if (!message.contains("tool_calls")) return;
    boost::json::array& calls = message["tool_calls"].as_array();
    if (format.has_one_call && calls.size() > 1)
      given.at("tool_calls").reject("this model takes one call in a message");
    for (boost::json::value& call : calls) adapt_id(call.as_object(), "id");
    if (!support_.needs_written_calls) return;
    boost::json::string& content = message["content"].as_string();
    content.append(content.empty() ? "" : "\n").append(write_calls(format, calls, fence_));
  }

  // The template would put a reply's `text` into the final channel whole. Before a call it has room for one
  // message.
  static void adapt_to_channels(boost::json::object& message) {
    const std::string content(without_analysis(text_at(message, "content")));
    const bool has_both =
        message.contains("tool_calls") && message.contains("reasoning_content") && !content.empty();
    message["content"] = has_both ? "" : content;
    if (has_both) message["reasoning_content"].as_string().append("\n\n").append(content);
  }

  RenderedChat render_once() const {
    const Chat chat = draft_.for_template(support_.place);
    return request_.continues ? template_.render_chat(chat, false) : template_.prompt_for_chat(chat);
  }

  // Some templates fail without the keys of a function that OpenAI lets one leave out.
  RenderedChat render() {
    try {
      return render_once();
    } catch (const Error&) {
      if (draft_.tools.empty()) throw;
    }
    for (boost::json::value& tool : draft_.tools) {
      boost::json::object& function = tool.at("function").as_object();
      if (function["description"].is_null()) function["description"] = "";
      if (function["parameters"].is_null())
        function["parameters"] = parse_json(R"({"type": "object", "properties": {}})");
    }
    return render_once();
  }

  // As in transformers, a template that trims its messages trims this one too.
  RenderedChat render_unfinished() {
    boost::json::object& last = draft_.messages.back().as_object();
    if (last["role"] != "assistant" || last.contains("tool_calls"))
      given_.back().reject("only a message of the assistant's, without calls, can be continued");
    const std::string tag = new_tag();
    last["content"].as_string().append(tag).append(" ");
    RenderedChat chat = render();
    size_t end = chat.text.rfind(tag);
    if (end == std::string::npos) given_.back().reject("the chat template leaves this message out");
    if (chat.text[end + tag.size()] != ' ')
      end = without_trailing_white_space(std::string_view(chat.text).substr(0, end)).size();
    chat.text.resize(end);
    std::erase_if(chat.from_messages, [&](const auto& range) { return range.first >= end; });
    if (!chat.from_messages.empty())
      chat.from_messages.back().second = std::min(chat.from_messages.back().second, end);
    return chat;
  }

  // With tools, the probe has told.
  void check_that_calls_are_shown(std::string_view prompt) const {
    for (size_t i = given_.size(); i-- > 0 && !request_.tools;) {
      const boost::json::value* calls = draft_.messages[i].as_object().if_contains("tool_calls");
      if (calls == nullptr) continue;
      if (prompt.find(calls->at(0).at("function").at("name").as_string()) != std::string_view::npos) return;
      given_[i].at("tool_calls").reject("the model's chat template leaves calls out");
    }
  }

  ReplyStart start_after(const RenderedChat& chat) const {
    if (request_.continues) {
      const std::string_view begun = text_at(draft_.messages.back().as_object(), "content");
      const bool is_open =
          match_marker(begun.substr(leading_white_space(begun)), reasoning_.open).state == Match::yes &&
          begun.find(reasoning_.close) == std::string_view::npos;
      return is_open ? ReplyStart::reasoning : ReplyStart::answer;
    }
    if (reasoning_.channels) return ReplyStart::fresh;
    const size_t own = chat.from_messages.empty() ? 0 : chat.from_messages.back().second;
    const std::string_view ending = without_trailing_white_space(std::string_view(chat.text).substr(own));
    if (ending.ends_with(reasoning_.open)) return ReplyStart::reasoning;
    return ending.ends_with(reasoning_.close) ? ReplyStart::answer : ReplyStart::fresh;
  }

  // A model that has no token for the marker must have been told of it in this very prompt.
  bool may_reason(std::string_view prompt) const {
    if (reasoning_.channels) return true;
    if (!language_.tokenizer()->find(reasoning_.close))
      return prompt.find(reasoning_.open) != std::string_view::npos;
    return template_.mentions(reasoning_.open) || template_.mentions(reasoning_.close);
  }

  const ChatRequest& request_;
  const Language& language_;
  const ChatTemplate& template_;
  std::vector<Json> given_;
  ReasoningFormat reasoning_;
  ToolSupport support_;
  ChatDraft draft_;
  /// Empty unless calls are written into their messages.
  std::string fence_;
};

}  // namespace

ChatPrompt chat_prompt(const ChatRequest& request, const Language& language) {
  return PromptMaker(request, language).make();
}

}  // namespace ck
