#include "language/chat_messages.hpp"

#include <algorithm>
#include <array>
#include <string>

#include <boost/json/value.hpp>

#include "language/markers.hpp"
#include "support/json_parser.hpp"
#include "support/text_file.hpp"

namespace ck {
namespace {

boost::json::object arguments_of(const Json& function) {
  const std::optional<Json> given = function.find("arguments");
  if (!given || (given->is_string() && without_trailing_white_space(given->string()).empty())) return {};
  try {
    boost::json::value arguments =
        given->is_string() ? parse_json(given->string()) : parse_json(given->dump());
    if (arguments.is_null()) return {};
    if (arguments.is_object()) return std::move(arguments.get_object());
  } catch (const TextError& error) {
    given->reject(fmt::format("this is not JSON: {}", error.what()));
  }
  given->reject("expected an object, or the JSON text of one");
}

boost::json::object read_call(const Json& call) {
  if (call.string_or("type", "function") != "function")
    call.at("type").reject("only functions are supported");
  // Chats that are written for transformers may leave the wrapper out.
  const Json function = call.find("name") ? call.find("function").value_or(call) : call.at("function");
  boost::json::object read;
  if (const std::optional<Json> id = call.find("id")) read["id"] = id->string();
  read["type"] = "function";
  read["function"] =
      boost::json::object{{"name", function.at("name").string()}, {"arguments", arguments_of(function)}};
  return read;
}

void check_message(const Json& message) {
  constexpr std::array<std::string_view, 5> roles{"system", "developer", "user", "assistant", "tool"};
  const Json role = message.at("role");
  if (std::ranges::count(roles, role.string()) == 0)
    role.reject(
        fmt::format("expected system, developer, user, assistant or tool, found {:.40}", role.dump()));
  for (const std::string_view key : {"audio", "images", "function_call"}) {
    const std::optional<Json> value = message.find(key);
    const std::string text = value ? value->dump() : "{}";
    if (text != "{}" && text != "[]" && text != R"("")") value->reject("this is not supported");
  }
}

}  // namespace

// Most templates would print a list of parts as Python does.
std::string plain_content(const Json& content) {
  if (content.is_string()) return std::string(content.string());
  if (!content.is_array()) content.reject("expected a string or a list of parts");
  std::string text;
  for (const Json& part : content.items()) {
    const std::string_view type = part.string_or("type", "text");
    if (type != "text" && type != "refusal") part.at("type").reject("only text is supported");
    text += part.at(type).string();
  }
  return text;
}

boost::json::object read_message(const Json& message) {
  check_message(message);
  constexpr std::array<std::string_view, 3> reasoning_keys{"reasoning_content", "reasoning", "thinking"};
  const bool is_reply = message.at("role").string() == "assistant";
  boost::json::object read;
  for (const auto& [key, value] : message.members()) {
    if (value.is_null()) continue;
    if (key == "content") {
      read[key] = plain_content(value);
    } else if (key == "tool_call_id") {
      read[key] = value.string();
    } else if (key == "tool_calls") {
      boost::json::array calls;
      for (const Json& call : value.items()) calls.emplace_back(read_call(call));
      if (calls.empty()) continue;
      if (!is_reply) value.reject("only the assistant calls tools");
      read[key] = std::move(calls);
    } else if (std::ranges::count(reasoning_keys, key) != 0) {
      if (!value.string().empty()) read.emplace(reasoning_keys[0], value.string());
    } else {
      read[key] = parse_json(value.dump());
    }
  }
  // A reply may have been all calls or reasoning.
  if (!read.contains("content")) read["content"] = is_reply ? "" : message.at("content").string();
  return read;
}

}  // namespace ck
