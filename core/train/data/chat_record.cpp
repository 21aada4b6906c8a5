#include "train/data/chat_record.hpp"

#include <algorithm>

#include <boost/json/value.hpp>
#include <fmt/format.h>

#include "support/error.hpp"
#include "support/json_parser.hpp"
#include "train/data/json_edit.hpp"
#include "train/data/share_gpt.hpp"

namespace ck {
namespace {

void refuse_keys(const Json& object, std::initializer_list<std::string_view> keys, std::string_view advice) {
  for (const std::string_view key : keys) {
    if (const auto value = find_filled(object, key))
      value->reject(fmt::format("this is not supported; {}", advice));
  }
}

/// Those of its parts that are reasoning, or those that are not. Most templates would print a list as Python
/// does.
std::string joined_text(const Json& content, bool reasoning = false) {
  if (!content.is_array()) return std::string(content.string());
  std::string text;
  for (const Json& part : content.items()) {
    const std::string_view type = part.string_or("type", "text");
    const bool reasons = type == "thinking" || type == "reasoning" || type == "reasoning_text";
    if (!reasons && type != "text" && type != "input_text" && type != "output_text")
      part.at("type").reject("only text can be trained on");
    if (reasons == reasoning) text += (part.find(type) ? part.at(type) : part.at("text")).string();
  }
  return text;
}

/// Empty if there is none.
std::string reasoning_in(const Json& message) {
  for (const char* key : {"reasoning_content", "thinking", "reasoning"}) {
    const std::optional<Json> thought = find_filled(message, key);
    if (thought && role_of(message) == "assistant") return std::string(thought->string());
  }
  const std::optional<Json> content = message.find("content");
  return content && content->is_array() ? joined_text(*content, true) : "";
}

// OpenAI keeps a call's arguments as text. A template wants the object, and gets it at inference.
Json with_parsed_arguments(const Json& calls) {
  boost::json::array list;
  for (const Json& call : calls.items()) {
    boost::json::value& copy = list.emplace_back(parse_json(call.dump()));
    const Json function = call.find("function").value_or(call);
    const std::optional<Json> arguments = function.find("arguments");
    if (!arguments || !arguments->is_string()) continue;
    const std::optional<Json> parsed = find_structure(function, "arguments");
    if (parsed && !parsed->is_object()) arguments->reject("expected an object, or the JSON text of one");
    (call.find("function") ? copy.at("function") : copy).at("arguments") =
        parse_json(parsed ? parsed->dump() : "{}");
  }
  return as_record(list);
}

Json read_chat_message(Json message) {
  if (is_share_gpt_turn(message)) message = message_of_turn(message);
  if (const std::string_view role = role_of_speaker(message.at("role")); role != role_of(message))
    message = with_member(message, "role", json_string(role));
  refuse_keys(message, {"function_call"}, R"(use "tool_calls")");
  refuse_keys(message, {"refusal"}, R"(put it in "content")");
  refuse_keys(message, {"audio", "image", "images"}, "only text can be trained on");
  refuse_keys(message, {"loss", "loss_mask", "mask", "masked", "train", "train_detail", "training"},
              R"(an answer with "weight": 0 is not learnt)");
  if (const auto weight = message.find("weight")) {
    if (weight->integer(0, 1) == 1 && role_of(message) != "assistant")
      weight->reject("only the assistant's messages are learnt");
  }
  const std::optional<Json> calls = find_filled(message, "tool_calls");
  const std::string reasoning = reasoning_in(message);
  if (!message.find("content") && (calls || !reasoning.empty())) {
    message = with_member(message, "content", json_string(""));
  } else {
    const Json content = message.at("content");
    const bool is_result = role_of(message) == "tool" && content.is_object();
    if (!content.is_string() && !is_result)
      message = with_member(message, "content", json_string(joined_text(content)));
  }
  if (!reasoning.empty()) message = with_member(message, "reasoning_content", json_string(reasoning));
  if (calls) return with_member(message, "tool_calls", with_parsed_arguments(*calls));
  // Some templates take any message with this key for a call.
  return message.find("tool_calls") ? without_members(message, {"tool_calls"}) : message;
}

void add_system_message(const Json& system, std::vector<Json>& messages) {
  const std::string text = joined_text(system);
  if (messages.empty() || role_of(messages.front()) != "system") {
    const Json message = Json::parse(R"({"role": "system"})", "record");
    messages.insert(messages.begin(), with_member(message, "content", json_string(text)));
  } else if (content_of_message(messages.front()) != text) {
    system.reject("the chat has another system message already");
  }
}

std::optional<Json> read_arguments(const Json& record) {
  std::optional<Json> arguments = find_structure(record, "chat_template_kwargs");
  if (arguments && !arguments->is_object()) arguments->reject("expected an object");
  for (const std::string_view key : {"enable_thinking", "reasoning_effort"}) {
    const std::optional<Json> value = find_filled(record, key);
    if (!value) continue;
    if (const auto other = arguments ? arguments->find(key) : std::nullopt;
        other && other->dump() != value->dump())
      value->reject("chat_template_kwargs has another value for it");
    arguments = with_member(arguments.value_or(Json::parse("{}", "record")), key, *value);
  }
  return arguments;
}

}  // namespace

Chat read_chat_record(const Json& record) {
  refuse_keys(record, {"functions"}, R"(use "tools")");
  refuse_keys(record, {"chat_template"}, "the template is that of the tokenizer's folder");
  refuse_keys(record, {"audios", "image", "images", "videos"}, "only text can be trained on");
  Chat chat{.tools = find_structure(record, "tools"),
            .documents = find_structure(record, "documents"),
            .arguments = read_arguments(record)};
  const std::vector<Json> messages =
      find_structure(record, "messages").value_or(record.at("messages")).items();
  for (const Json& message : messages) chat.messages.push_back(read_chat_message(message));
  if (chat.tools && std::ranges::any_of(messages, is_share_gpt_turn)) chat.tools = wrapped_tools(*chat.tools);
  for (const std::string_view key : {"system", "system_message", "system_prompt"}) {
    if (const auto system = find_filled(record, key)) add_system_message(*system, chat.messages);
  }
  // Beside a chat that ends with its answer, these only repeat it.
  if (!chat.messages.empty() && role_of(chat.messages.back()) != "assistant") {
    refuse_keys(record, {"answer", "chosen", "completion", "output", "response"},
                R"(make it the last of the "messages")");
  }
  return chat;
}

Chat read_completion_record(const Json& record) {
  boost::json::array messages;
  for (const char* key : {"prompt", "completion"}) {
    if (record.at(key).items().empty()) record.at(key).reject("it has no message");
    for (const Json& message : record.at(key).items())
      messages.push_back(parse_json(read_chat_message(message).dump()));
  }
  for (const Json& message : record.at("completion").items()) {
    if (message.integer_or("weight", 1) == 0)
      message.at("weight").reject(R"(all of a completion is learnt; use "messages" to leave an answer out)");
  }
  return read_chat_record(
      with_member(without_members(record, {"completion"}), "messages", as_record(messages)));
}

std::string_view role_of(const Json& message) { return message.string_or("role", ""); }

std::string_view content_of_message(const Json& message) {
  const std::optional<Json> content = message.find("content");
  return content && content->is_string() ? content->string() : std::string_view();
}

std::vector<size_t> answers_in(const Chat& chat) {
  std::vector<size_t> answers;
  for (size_t i = 1; i < chat.messages.size(); ++i) {
    if (role_of(chat.messages[i]) == "assistant") answers.push_back(i);
  }
  return answers;
}

Chat first_messages(const Chat& chat, size_t count) {
  const auto messages = std::span(chat.messages).first(count);
  return {{messages.begin(), messages.end()}, chat.tools, chat.documents, chat.arguments};
}

}  // namespace ck
