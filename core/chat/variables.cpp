#include "chat/variables.hpp"

#include <algorithm>

#include "chat/limits.hpp"

namespace ck::jinja {

namespace {

Mark mark_of_role(std::string_view role) {
  if (role == "user") return Mark::user;
  return role == "assistant" ? Mark::assistant : Mark::other;
}

Value from_json(const Json& json, Mark mark) {
  if (json.is_null()) return {};
  if (json.is_bool()) return Value::boolean(json.boolean());
  if (json.is_integer_literal()) return Value::integer(json.integer());
  if (json.is_number()) {
    if (json.dump().find_first_not_of("0123456789") == std::string::npos)
      json.reject("integers of more than 64 bits are not supported");
    return Value::real(json.number());
  }
  if (json.is_string()) return Value::string(Text(json.string(), mark));
  Values items;
  if (json.is_array()) {
    for (const Json& item : json.items()) push(items, from_json(item, mark));
    return Value::list(std::move(items));
  }
  Values keys;
  for (const auto& [key, item] : json.members()) {
    push(keys, Value::string(Text(key, mark)));
    push(items, from_json(item, mark));
  }
  return Value::dict(keys, items);
}

// Reasoning has three names. Whichever is given, templates find it under the two that they read.
Value with_reasoning_aliases(const Value& message) {
  for (const std::string_view name : {"reasoning_content", "thinking", "reasoning"}) {
    const Value* reasoning = message.find(Value::string(name));
    if (reasoning == nullptr) continue;
    Values keys{Value::string("thinking")};
    Values items{*reasoning};
    keys.insert(keys.end(), message.keys().begin(), message.keys().end());
    items.insert(items.end(), message.items().begin(), message.items().end());
    keys.push_back(Value::string("reasoning_content"));
    items.push_back(*reasoning);
    return Value::dict(keys, items);
  }
  return message;
}

Value message_from_json(const Json& message) {
  const Mark mark = mark_of_role(message.string_or("role", ""));
  Values keys;
  Values items;
  for (const auto& [key, item] : message.members()) {
    if (item.is_null()) continue;
    push(keys, Value::string(key));
    // Templates build special tokens such as <|user|> from the role.
    push(items, from_json(item, key == "role" ? Mark::none : mark));
  }
  return with_reasoning_aliases(Value::dict(keys, items));
}

Value list_of_objects(const std::optional<Json>& list) {
  if (!list || list->is_null()) return {};
  for (const Json& item : list->items()) {
    if (!item.is_object()) item.reject("expected an object");
  }
  return from_json(*list, Mark::other);
}

Variables with_messages(Values messages) {
  if (messages.empty()) fail("the chat has no messages");
  return {{"messages", Value::list(std::move(messages))}, {"tools", Value()}, {"documents", Value()}};
}

const Value* member_of(const Value& object, std::string_view key) {
  return object.is(Kind::dict) ? object.find(Value::string(key)) : nullptr;
}

bool is_user_text(const Value* value) {
  if (value == nullptr || !value->is(Kind::string)) return false;
  const Text& text = value->text();
  return skip_space(text.view(), 0) < text.size() && text.mark(0) == Mark::user;
}

}  // namespace

Variables variables_of(const Chat& chat) {
  Values messages;
  for (const Json& message : chat.messages) push(messages, message_from_json(message));
  Variables variables = with_messages(std::move(messages));
  variables[chat.tools_variable] = list_of_objects(chat.tools);
  variables["documents"] = list_of_objects(chat.documents);
  if (!chat.arguments || chat.arguments->is_null()) return variables;
  for (const auto& [name, argument] : chat.arguments->members()) {
    if (name == "add_generation_prompt" || !variables.emplace(name, from_json(argument, Mark::none)).second)
      argument.reject("this name is taken");
  }
  return variables;
}

Variables variables_of(std::span<const ChatMessage> messages) {
  const Values keys{Value::string("role"), Value::string("content")};
  Values list;
  for (const auto& [role, content] : messages) {
    const Values fields{Value::string(role), Value::string(Text(content, mark_of_role(role)))};
    push(list, Value::dict(keys, fields));
  }
  return with_messages(std::move(list));
}

bool has_user_text(const Value& messages) {
  return std::ranges::any_of(messages.items(), [](const Value& message) {
    const Value* content = member_of(message, "content");
    if (content == nullptr || !content->is(Kind::list)) return is_user_text(content);
    return std::ranges::any_of(content->items(),
                               [](const Value& part) { return is_user_text(member_of(part, "text")); });
  });
}

Value with_content_in_parts(const Value& messages) {
  const Value text = Value::string("text");
  Values result;
  for (const Value& message : messages.items()) {
    Values keys = message.keys();
    Values items = message.items();
    if (const Value* content = member_of(message, "content"); content && content->is(Kind::string)) {
      const Value part = Value::dict({Value::string("type"), text}, {text, *content});
      keys.push_back(Value::string("content"));
      items.push_back(Value::list({part}));
    }
    push(result, Value::dict(keys, items));
  }
  return Value::list(std::move(result));
}

}  // namespace ck::jinja
