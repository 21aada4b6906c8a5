#include "http_api/messages_request.hpp"

#include <algorithm>
#include <string>
#include <vector>

namespace ck::http_api {
namespace {

// Claude Code begins its system prompt with a line that differs in each request. It is meant for Anthropic's
// accounts, and would keep any prefix from being found in the cache.
std::string_view without_billing_line(std::string_view text) {
  if (!text.starts_with("x-anthropic-billing-header:")) return text;
  return text.substr(std::min(text.find_first_not_of('\n', text.find('\n')), text.size()));
}

std::vector<Json> content_blocks(const Json& content) {
  if (!content.is_array()) content.reject("expected a string or a list of blocks");
  return content.items();
}

std::string block_text(const Json& block);

std::string content_text(const Json& content) {
  if (content.is_string()) return std::string(content.string());
  std::string text;
  for (const Json& block : content_blocks(content)) text += (text.empty() ? "" : "\n\n") + block_text(block);
  return text;
}

std::string document_text(const Json& block) {
  const Json source = block.at("source");
  const std::string_view type = source.at("type").string();
  if (type != "text" && type != "content")
    source.at("type").reject("only documents of plain text are supported");
  if (const auto citations = block.find("citations")) refuse_keys(*citations, {{"enabled", "false"}});
  std::string text;
  for (const std::string_view key : {"title", "context"}) {
    if (const auto heading = block.find(key)) text.append(heading->string()).append("\n\n");
  }
  return text + content_text(source.at(type == "text" ? "data" : "content"));
}

std::string block_text(const Json& block) {
  const Json type = block.at("type");
  if (type.string() == "document") return document_text(block);
  if (type.string() != "text")
    type.reject(fmt::format("a block of type {:.40} is not supported here", type.dump()));
  return std::string(block.at("text").string());
}

void add_system(Translation& request, const Json& system, const std::string& from) {
  for (const Json& part : system.is_string() ? std::vector{system} : content_blocks(system)) {
    const std::string whole = part.is_string() ? std::string(part.string()) : block_text(part);
    if (const std::string_view text = without_billing_line(whole); !text.empty())
      request.add_text("system", text, from);
  }
}

void add_block(Translation& request, std::string_view role, const Json& block, const std::string& from) {
  const std::string_view type = block.at("type").string();
  if (role == "user" && type == "tool_result") {
    const std::optional<Json> content = block.find("content");
    const std::string mark = block.boolean_or("is_error", false) ? "Error: " : "";
    request.add_result(block.at("tool_use_id").string(), mark + (content ? content_text(*content) : ""),
                       from);
  } else if (role == "assistant" && type == "tool_use") {
    const Json input = block.at("input");
    if (!input.is_object()) input.reject("expected an object");
    request.add_call(block.at("id").string(), block.at("name").string(), input.dump(), from);
  } else if (role == "assistant" && type == "thinking") {
    request.add_reasoning(block.at("thinking").string(), from);
  } else if (type != "redacted_thinking") {
    request.add_text(role, block_text(block), from);
  }
}

void add_turn(Translation& request, const Json& message, const std::string& from) {
  const Json content = message.at("content");
  const std::string_view role = message.at("role").string();
  if (role == "system") return add_system(request, content, from);
  if (role != "user" && role != "assistant") message.at("role").reject("expected user, assistant or system");
  if (content.is_string()) return request.add_text(role, content.string(), from);
  const std::vector<Json> blocks = content_blocks(content);
  for (size_t index = 0; index < blocks.size(); ++index)
    add_block(request, role, blocks[index], fmt::format("{}.content[{}]", from, index));
}

void add_custom_tools(Translation& request, const Json& list) {
  const std::vector<Json> tools = list.items();
  for (size_t index = 0; index < tools.size(); ++index) {
    const Json& tool = tools[index];
    if (tool.string_or("type", "custom") != "custom")
      tool.at("type").reject("only tools that have an input_schema, and that the client runs, are supported");
    tool.at("input_schema");
    request.add_tool(tool.at("name").string(), tool, "input_schema", fmt::format("tools[{}]", index));
  }
}

void set_anthropic_tool_choice(Translation& request, const Json& choice) {
  const std::string_view type = choice.at("type").string();
  if (type == "tool") {
    request.set("tool_choice",
                {{"type", "function"}, {"function", json::object{{"name", choice.at("name").string()}}}},
                "tool_choice.name");
  } else if (type == "auto" || type == "any" || type == "none") {
    request.set("tool_choice", json::string(type == "any" ? "required" : type), "tool_choice");
  } else {
    choice.at("type").reject("expected auto, any, tool or none");
  }
  if (choice.boolean_or("disable_parallel_tool_use", false))
    request.set("parallel_tool_calls", false, "tool_choice.disable_parallel_tool_use");
}

void set_output_format(Translation& request, const std::optional<Json>& format, const std::string& from) {
  if (!format) return;
  if (format->at("type").string() != "json_schema") format->at("type").reject("expected json_schema");
  request.set_schema(format->at("schema"), from + ".schema");
}

}  // namespace

bool asks_for_thinking(const Json& body) {
  const std::optional<Json> thinking = body.find("thinking");
  if (!thinking) return false;
  const std::string_view type = thinking->at("type").string();
  if (type != "enabled" && type != "adaptive" && type != "disabled")
    thinking->at("type").reject("expected enabled, adaptive or disabled");
  return type != "disabled";
}

Translation translate_messages(const Json& body) {
  refuse_keys(body, {{"container"}, {"mcp_servers"}, {"logprobs", "false"}, {"echo", "false"}});
  Translation request(body, {"system", "messages", "tools", "tool_choice", "stop_sequences", "thinking",
                             "output_config", "output_format", "context_management"});
  request.begin_messages("messages");
  if (const auto system = body.find("system")) add_system(request, *system, "system");
  const std::vector<Json> turns = body.at("messages").items();
  if (turns.empty()) body.at("messages").reject("there is no message");
  for (size_t index = 0; index < turns.size(); ++index)
    add_turn(request, turns[index], fmt::format("messages[{}]", index));
  request.continue_last_answer();

  if (const auto tools = body.find("tools")) add_custom_tools(request, *tools);
  if (const auto choice = body.find("tool_choice")) set_anthropic_tool_choice(request, *choice);
  request.copy("stop", body.find("stop_sequences"), "stop_sequences");
  const bool thinks = asks_for_thinking(body);
  request.suggest_argument("enable_thinking", thinks);
  if (thinks)
    request.copy("thinking_token_budget", body.at("thinking").find("budget_tokens"),
                 "thinking.budget_tokens");
  // This is the key's older place.
  set_output_format(request, body.find("output_format"), "output_format");
  if (const auto config = body.find("output_config")) {
    set_output_format(request, config->find("format"), "output_config.format");
    if (thinks) request.copy("reasoning_effort", config->find("effort"), "output_config.effort");
  }
  return request;
}

}  // namespace ck::http_api
