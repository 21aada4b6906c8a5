#include "train/data/share_gpt.hpp"

#include <algorithm>
#include <array>

#include <boost/json/value.hpp>

#include "support/json_parser.hpp"
#include "train/data/columns.hpp"
#include "train/data/json_edit.hpp"

namespace ck {
namespace {

constexpr auto speaker_roles = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"system", "system"},
    {"developer", "developer"},
    {"user", "user"},
    {"human", "user"},
    {"assistant", "assistant"},
    {"gpt", "assistant"},
    {"chatgpt", "assistant"},
    {"bard", "assistant"},
    {"bing", "assistant"},
    {"model", "assistant"},
    {"tool", "tool"},
    {"observation", "tool"},
    {"function_response", "tool"},
});

/// One call or a list of them, mostly as text.
boost::json::array calls_of_turn(const Json& turn) {
  const Json calls = find_structure(turn, "value").value_or(turn.at("value"));
  boost::json::array list;
  for (const Json& call : calls.is_array() ? calls.items() : std::vector{calls}) {
    const std::optional<Json> arguments = call.find("arguments");
    const boost::json::object function{{"name", call.at("name").string()},
                                       {"arguments", parse_json(arguments ? arguments->dump() : "{}")}};
    list.emplace_back(boost::json::object{{"type", "function"}, {"function", function}});
  }
  return list;
}

}  // namespace

bool is_share_gpt_turn(const Json& message) { return !message.find("role") && message.find("from"); }

Json message_of_turn(const Json& turn) {
  const Json speaker = turn.at("from");
  const bool calls = plain_column_name(speaker.string()) == "function_call";
  boost::json::object message{{"role", calls ? "assistant" : role_of_speaker(speaker)}, {"content", ""}};
  if (calls) {
    message["tool_calls"] = calls_of_turn(turn);
  } else {
    message["content"] = parse_json(turn.at("value").dump());
  }
  for (const auto& [key, value] : turn.members()) {
    if (key != "from" && key != "value" && !value.is_null()) message.emplace(key, parse_json(value.dump()));
  }
  return as_record(message);
}

Json wrapped_tools(const Json& tools) {
  boost::json::array list;
  for (const Json& tool : tools.items()) {
    const boost::json::value value = parse_json(tool.dump());
    list.push_back(tool.find("function") ? value
                                         : boost::json::object{{"type", "function"}, {"function", value}});
  }
  return as_record(list);
}

// A template may write any role, but only "assistant" is learnt, so a misspelt one would pass unnoticed.
std::string_view role_of_speaker(const Json& speaker) {
  const std::string name = plain_column_name(speaker.string());
  for (const auto& [known, role] : speaker_roles) {
    if (known == name) return role;
  }
  speaker.reject(
      fmt::format("expected one of system, developer, user, assistant, tool, found {:.40}", speaker.dump()));
}

}  // namespace ck
