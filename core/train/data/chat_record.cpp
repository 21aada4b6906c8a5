#include "train/data/chat_record.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "support/error.hpp"
#include "train/data/json_edit.hpp"

namespace ck {
namespace {

/// Tables that were saved as JSON have an empty value where a row has none.
std::optional<Json> find_filled(const Json& object, std::string_view key) {
  const std::optional<Json> value = object.find(key);
  if (!value) return std::nullopt;
  const bool empty =
      value->is_string() ? value->string().empty() : value->is_array() && value->items().empty();
  return empty ? std::nullopt : value;
}

/// Such tables also keep values of varying shape as text.
std::optional<Json> find_structure(const Json& record, std::string_view key) {
  std::optional<Json> value = find_filled(record, key);
  if (!value || !value->is_string()) return value;
  return find_filled(
      with_member(Json::parse("{}", "record"), key, Json::parse(value->string(), std::string(key))), key);
}

void refuse_keys(const Json& object, std::initializer_list<std::string_view> keys, std::string_view advice) {
  for (const std::string_view key : keys) {
    if (const auto value = find_filled(object, key))
      value->reject(fmt::format("this is not supported; {}", advice));
  }
}

// A template may write any role, but only "assistant" is learnt, so a misspelt one would pass unnoticed.
void check_role(const Json& role) {
  constexpr std::array<std::string_view, 5> known{"system", "developer", "user", "assistant", "tool"};
  if (std::ranges::count(known, role.string()) == 0) {
    role.reject(fmt::format("expected one of {}, found {}", fmt::join(known, ", "), role.dump()));
  }
}

// Most templates would print a list of parts as Python does.
std::string joined_text(const Json& content) {
  if (!content.is_array()) return std::string(content.string());
  std::string text;
  for (const Json& part : content.items()) {
    if (part.string_or("type", "text") != "text") part.at("type").reject("only text can be trained on");
    text += part.at("text").string();
  }
  return text;
}

Json read_message(Json message) {
  check_role(message.at("role"));
  refuse_keys(message, {"function_call"}, R"(use "tool_calls")");
  refuse_keys(message, {"refusal"}, R"(put it in "content")");
  refuse_keys(message, {"audio", "image", "images"}, "only text can be trained on");
  refuse_keys(message, {"loss", "loss_mask", "mask", "masked", "train", "train_detail", "training"},
              R"(an answer with "weight": 0 is not learnt)");
  if (const auto weight = message.find("weight")) {
    if (weight->integer(0, 1) == 1 && role_of(message) != "assistant")
      weight->reject("only the assistant's messages are learnt");
  }
  const bool calls = find_filled(message, "tool_calls").has_value();
  const bool reasons =
      std::ranges::any_of(std::array{"reasoning_content", "thinking", "reasoning"},
                          [&](const char* key) { return find_filled(message, key).has_value(); });
  if (message.find("content") || !(calls || reasons)) {
    const Json content = message.at("content");
    const bool is_result = role_of(message) == "tool" && content.is_object();
    if (!content.is_string() && !is_result)
      message = with_member(message, "content", json_string(joined_text(content)));
  }
  // Some templates take any message with this key for a call.
  return !calls && message.find("tool_calls") ? without_members(message, {"tool_calls"}) : message;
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
  for (const Json& message : record.at("messages").items()) chat.messages.push_back(read_message(message));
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
