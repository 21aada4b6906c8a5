#include "http_api/responses_request.hpp"

#include <utility>
#include <vector>

namespace ck::http_api {
namespace {

// Templates know no namespaces.
std::string full_name(std::string_view name_space, std::string_view name) {
  return name_space.empty() ? std::string(name) : fmt::format("{}__{}", name_space, name);
}

std::string parts_text(const Json& content) {
  if (content.is_string()) return std::string(content.string());
  if (!content.is_array()) content.reject("expected a string or a list of parts");
  std::string text;
  for (const Json& part : content.items()) {
    const std::string_view type = part.string_or("type", "text");
    if (type != "text" && type != "refusal" && !type.ends_with("_text"))
      part.at("type").reject("only text is supported");
    text += part.at(type == "refusal" ? "refusal" : "text").string();
  }
  return text;
}

std::string_view item_role(const Json& item) {
  const std::string_view role = item.at("role").string();
  if (role == "developer") return "system";
  if (role != "system" && role != "user" && role != "assistant")
    item.at("role").reject("expected system, developer, user or assistant");
  return role;
}

void add_item(Translation& request, const Json& item, const std::string& from) {
  // A bare id refers to a stored item.
  const bool is_reference = item.find("id") && !item.find("role");
  const std::string_view type = item.string_or("type", is_reference ? "item_reference" : "message");
  if (type == "message") {
    request.add_text(item_role(item), parts_text(item.at("content")), from);
  } else if (type == "function_call") {
    request.add_call(item.at("call_id").string(),
                     full_name(item.string_or("namespace", ""), item.at("name").string()),
                     item.at("arguments").string(), from);
  } else if (type == "function_call_output") {
    request.add_result(item.at("call_id").string(), parts_text(item.at("output")), from);
  } else if (type == "reasoning") {
    std::string text;
    for (const std::string_view key : {"content", "summary"}) {
      if (const auto parts = item.find(key); parts && text.empty()) text = parts_text(*parts);
    }
    request.add_reasoning(text, from);
  } else if (type == "item_reference") {
    item.reject("nothing is stored here, so send the item itself");
  } else {
    item.at("type").reject(fmt::format("an item of type '{:.40}' is not supported", type));
  }
}

void add_input(Translation& request, const Json& body) {
  request.begin_messages("input");
  if (const auto text = body.string_or("instructions", ""); !text.empty())
    request.add_text("system", text, "instructions");
  const Json input = body.at("input");
  if (input.is_string()) return request.add_text("user", input.string(), "input");
  if (!input.is_array()) input.reject("expected a string or a list of items");
  const std::vector<Json> items = input.items();
  for (size_t index = 0; index < items.size(); ++index)
    add_item(request, items[index], fmt::format("input[{}]", index));
}

void add_namespace(ResponsesRequest& request, const Json& group, const std::string& from) {
  const std::string name_space(group.at("name").string());
  const std::vector<Json> tools = group.at("tools").items();
  for (size_t index = 0; index < tools.size(); ++index) {
    if (tools[index].at("type").string() != "function") continue;
    const std::string name(tools[index].at("name").string());
    request.members[full_name(name_space, name)] = {name_space, name};
    request.translation.add_tool(full_name(name_space, name), tools[index], "parameters",
                                 fmt::format("{}.tools[{}]", from, index));
  }
}

// Codex always offers tools such as web search, which only OpenAI can run. The model is not told of those.
json::array add_functions(ResponsesRequest& request, const Json& list) {
  json::array offered;
  const std::vector<Json> tools = list.items();
  for (size_t index = 0; index < tools.size(); ++index) {
    const Json& tool = tools[index];
    const std::string from = fmt::format("tools[{}]", index);
    if (tool.at("type").string() == "function") {
      request.translation.add_tool(tool.at("name").string(), tool, "parameters", from);
    } else if (tool.at("type").string() == "namespace") {
      add_namespace(request, tool, from);
    } else {
      continue;
    }
    offered.push_back(value_of(tool));
  }
  return offered;
}

json::value named_function(const Json& choice) {
  if (choice.at("type").string() != "function") choice.at("type").reject("only a function can be chosen");
  const std::string name = full_name(choice.string_or("namespace", ""), choice.at("name").string());
  return {{"type", "function"}, {"function", json::object{{"name", name}}}};
}

json::value chat_tool_choice(const Json& choice) {
  if (!choice.is_object()) return value_of(choice);
  if (choice.at("type").string() != "allowed_tools") return named_function(choice);
  json::array allowed;
  for (const Json& tool : choice.at("tools").items()) allowed.push_back(named_function(tool));
  return {{"type", "allowed_tools"},
          {"allowed_tools", {{"mode", choice.at("mode").string()}, {"tools", std::move(allowed)}}}};
}

void set_text_options(Translation& request, const Json& text) {
  refuse_keys(text, {{"verbosity", R"("medium")"}});
  const std::optional<Json> format = text.find("format");
  if (format && format->at("type").string() == "json_schema") {
    request.set_schema(format->at("schema"), "text.format.schema");
  } else {
    request.copy("response_format", format, "text.format");
  }
}

void refuse_what_responses_lack(const Json& body) {
  refuse_keys(
      body, {{"previous_response_id"}, {"conversation"}, {"prompt"}, {"background", "false"}},
      R"(nothing is stored here, so send the whole conversation as "input", and wait for the answer)");
  refuse_keys(body, {{"context_management"}, {"moderation"}, {"messages"}, {"echo", "false"}});
  constexpr std::string_view no_logprobs =
      "log-probabilities come only from /v1/chat/completions and /v1/completions";
  refuse_keys(body, {{"top_logprobs", "0"}, {"logprobs", "false"}}, no_logprobs);
  if (const auto include = body.find("include")) {
    for (const Json& extra : include->items()) {
      if (extra.string() == "message.output_text.logprobs") extra.reject(no_logprobs);
    }
  }
}

}  // namespace

ResponsesRequest::ResponsesRequest(const Json& body)
    : translation(body, {"input", "instructions", "tools", "tool_choice", "text", "reasoning",
                         "max_output_tokens", "prompt", "include", "truncation"}),
      repeated{{"instructions", nullptr},
               {"max_output_tokens", nullptr},
               {"metadata", json::object()},
               {"parallel_tool_calls", true},
               {"reasoning", nullptr},
               {"temperature", nullptr},
               {"text", json::object{{"format", json::object{{"type", "text"}}}}},
               {"tool_choice", "auto"},
               {"top_p", nullptr}} {
  refuse_what_responses_lack(body);
  add_input(translation, body);
  for (auto& member : repeated) {
    if (const auto given = body.find(member.key())) member.value() = value_of(*given);
  }
  const std::optional<Json> tools = body.find("tools");
  repeated["tools"] = tools ? add_functions(*this, *tools) : json::array();
  if (const auto choice = body.find("tool_choice"))
    translation.set("tool_choice", chat_tool_choice(*choice), "tool_choice");
  translation.copy("max_tokens", body.find("max_output_tokens"), "max_output_tokens");
  if (const auto text = body.find("text")) set_text_options(translation, *text);
  if (const auto reasoning = body.find("reasoning"))
    translation.copy("reasoning_effort", reasoning->find("effort"), "reasoning.effort");
}

}  // namespace ck::http_api
