#include "language/chat_draft.hpp"

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include "support/json_format.hpp"

namespace ck {
namespace {

void put_tools_into_system_message(boost::json::array& messages, const boost::json::array& tools) {
  if (messages.front().at("role") != "system")
    messages.insert(messages.begin(), boost::json::object{{"role", "system"}, {"content", ""}});
  boost::json::array functions;
  for (const boost::json::value& tool : tools) functions.push_back(tool.at("function"));
  messages.front().as_object()["tools"] = spaced_json(functions);
}

}  // namespace

// The keys are those of a request, so that an error names the right place.
Chat ChatDraft::for_template(ToolPlace place) const {
  boost::json::object parts{{"messages", messages}, {"chat_template_kwargs", arguments}};
  if (!tools.empty() && place == ToolPlace::system_message) {
    put_tools_into_system_message(parts["messages"].as_array(), tools);
  } else if (!tools.empty()) {
    parts["tools"] = tools;
  }
  const Json chat = Json::parse(boost::json::serialize(parts), "the chat");
  return {.messages = chat.at("messages").items(),
          .tools = chat.find("tools"),
          .documents = {},
          .arguments = chat.find("chat_template_kwargs"),
          .tools_variable = place == ToolPlace::xml_tools ? "xml_tools" : "tools"};
}

std::string spaced_json(const boost::json::value& value) {
  std::string text = format_json(value, -1);
  text.pop_back();
  return text;
}

}  // namespace ck
