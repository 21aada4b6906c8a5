#include "generate/reply_plan_json.hpp"

#include <algorithm>

namespace ck {
namespace {

using Choice = ReplyPlan::Choice;

/// The function of `{"type": "function", "function": {...}}`.
Json function_in(const Json& wrapper) {
  if (wrapper.string_or("type", "function") != "function")
    wrapper.at("type").reject("only functions are supported");
  return wrapper.at("function");
}

Tool read_tool(const Json& function) {
  static const Json no_parameters =
      Json::parse(R"({"type": "object", "additionalProperties": false})", "a tool");
  const Json name = function.at("name");
  if (name.string().empty() || name.string().size() > max_tool_name_bytes ||
      !std::ranges::all_of(name.string(), is_name_character))
    name.reject(fmt::format("a name has 1 to {} of the characters a-z, A-Z, 0-9, _, -, ., : and /",
                            max_tool_name_bytes));
  function.string_or("description", "");
  const Json parameters = function.find("parameters").value_or(no_parameters);
  if (!parameters.is_object()) parameters.reject("expected a JSON Schema of an object");
  return {std::string(name.string()), parameters, function.boolean_or("strict", false)};
}

std::vector<Json> tools_in(const Json& list) {
  std::vector<Json> items = list.items();
  if (items.size() > max_tools)
    list.reject(fmt::format("there are {}, over the limit of {}", items.size(), max_tools));
  return items;
}

std::vector<Tool> read_tools(const Json& list) {
  std::vector<Tool> tools;
  for (const Json& item : tools_in(list)) {
    Tool tool = read_tool(function_in(item));
    if (std::ranges::count(tools, tool.name, &Tool::name) != 0)
      function_in(item).at("name").reject("another tool has this name");
    tools.push_back(std::move(tool));
  }
  return tools;
}

void keep_only(const std::vector<Json>& wanted, std::vector<Tool>& tools) {
  std::vector<Tool> kept;
  for (const Json& item : wanted) {
    const Json name = function_in(item).at("name");
    const auto tool = std::ranges::find(tools, name.string(), &Tool::name);
    if (tool == tools.end()) name.reject("there is no tool of this name");
    if (std::ranges::count(kept, tool->name, &Tool::name) == 0) kept.push_back(*tool);
  }
  tools = std::move(kept);
}

Choice read_mode(const Json& mode) {
  if (mode.string() == "none") return Choice::none;
  if (mode.string() == "auto") return Choice::automatic;
  if (mode.string() != "required") mode.reject("expected none, auto, required or a function");
  return Choice::required;
}

void read_choice(const Json& choice, ReplyPlan& plan) {
  if (!choice.is_object()) {
    plan.choice = read_mode(choice);
  } else if (choice.string_or("type", "") == "allowed_tools") {
    const Json allowed = choice.at("allowed_tools");
    plan.choice = read_mode(allowed.at("mode"));
    const std::vector<Json> wanted = tools_in(allowed.at("tools"));
    if (wanted.empty()) allowed.at("tools").reject("there is no tool to allow");
    keep_only(wanted, plan.tools);
  } else {
    plan.choice = Choice::required;
    plan.has_one_call = true;
    keep_only({choice}, plan.tools);
  }
  if (plan.choice == Choice::required && plan.tools.empty()) choice.reject("there is no tool to call");
}

std::optional<Json> read_response_format(const Json& format) {
  static const Json any_object = Json::parse(R"({"type": "object"})", "response_format");
  const Json type = format.at("type");
  if (type.string() == "text") return std::nullopt;
  // llama.cpp's clients put a schema here.
  if (type.string() == "json_object") return format.find("schema").value_or(any_object);
  if (type.string() != "json_schema") type.reject("expected text, json_object or json_schema");
  return format.at("json_schema").at("schema");
}

}  // namespace

ReplyPlan read_plan(const Json& request, std::optional<Json> schema) {
  ReplyPlan plan{.choice = Choice::automatic, .schema = std::move(schema)};
  if (const auto tools = request.find("tools")) plan.tools = read_tools(*tools);
  plan.has_one_call = !request.boolean_or("parallel_tool_calls", true);
  if (const auto choice = request.find("tool_choice")) read_choice(*choice, plan);
  if (plan.tools.empty()) plan.choice = Choice::none;
  for (Tool& tool : plan.tools) tool.is_enforced |= plan.choice == Choice::required;
  if (const auto format = request.find("response_format"); format && format->dump() != "{}")
    plan.schema = read_response_format(*format);
  return plan;
}

}  // namespace ck
