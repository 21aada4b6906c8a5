#include "http_api/translation.hpp"

#include <algorithm>
#include <utility>

#include <boost/json/serialize.hpp>

#include "generate/request_json.hpp"
#include "http_api/failure.hpp"
#include "support/json_error.hpp"

namespace ck::http_api {
namespace {

void add_paragraph(json::value& text, std::string_view paragraph) {
  json::string& whole = text.is_string() ? text.get_string() : text.emplace_string();
  if (!whole.empty() && !paragraph.empty()) whole.append("\n\n");
  whole.append(paragraph);
}

bool lies_within(std::string_view place, std::string_view outer) {
  if (!place.starts_with(outer)) return false;
  return place.size() == outer.size() || place[outer.size()] == '.' || place[outer.size()] == '[';
}

}  // namespace

Translation::Translation(const Json& body, std::initializer_list<std::string_view> own) {
  for (const auto& [key, value] : body.members()) {
    if (!value.is_null() && std::ranges::count(own, key) == 0) request_[key] = value_of(value);
  }
}

void Translation::set(std::string_view key, json::value value, std::string from) {
  request_[key] = std::move(value);
  sources_.push_back({std::string(key), std::move(from), false});
}

void Translation::copy(std::string_view key, const std::optional<Json>& value, std::string from) {
  if (!value) return;
  request_[key] = value_of(*value);
  sources_.push_back({std::string(key), std::move(from), true});
}

void Translation::suggest_argument(std::string_view name, json::value value) {
  json::value& arguments = request_["chat_template_kwargs"];
  if (arguments.is_null()) arguments.emplace_object();
  if (arguments.is_object()) arguments.get_object().emplace(name, std::move(value));
}

void Translation::set_schema(const Json& schema, const std::string& from) {
  set("response_format",
      {{"type", "json_schema"}, {"json_schema", {{"name", "answer"}, {"schema", value_of(schema)}}}}, from);
  sources_.push_back({"response_format.json_schema.schema", from, true});
}

void Translation::add_tool(std::string_view name, const Json& tool, std::string_view schema_key,
                           const std::string& from) {
  json::object function{{"name", name}};
  if (const auto description = tool.find("description")) function["description"] = description->string();
  if (const auto schema = tool.find(schema_key)) function["parameters"] = value_of(*schema);
  if (tool.boolean_or("strict", false)) function["strict"] = true;
  json::array& tools = list("tools");
  const std::string place = fmt::format("tools[{}]", tools.size());
  sources_.push_back({place, from, false});
  sources_.push_back({place + ".function", from, true});
  sources_.push_back({place + ".function.parameters", fmt::format("{}.{}", from, schema_key), true});
  tools.push_back({{"type", "function"}, {"function", std::move(function)}});
}

void Translation::begin_messages(std::string from) { set("messages", json::array(), std::move(from)); }

void Translation::add_text(std::string_view role, std::string_view text, const std::string& from) {
  add_paragraph(message_of(role, from)["content"], text);
}

void Translation::add_reasoning(std::string_view text, const std::string& from) {
  if (!text.empty()) add_paragraph(message_of("assistant", from)["reasoning_content"], text);
}

void Translation::add_call(std::string_view id, std::string_view name, std::string_view arguments,
                           const std::string& from) {
  json::value& calls = message_of("assistant", from)["tool_calls"];
  json::array& items = calls.is_array() ? calls.get_array() : calls.emplace_array();
  sources_.push_back(
      {fmt::format("messages[{}].tool_calls[{}]", list("messages").size() - 1, items.size()), from, false});
  items.push_back(
      {{"id", id}, {"type", "function"}, {"function", {{"name", name}, {"arguments", arguments}}}});
}

void Translation::add_result(std::string_view call_id, std::string_view text, const std::string& from) {
  json::object& message = new_message("tool", from);
  message["content"] = text;
  message["tool_call_id"] = call_id;
}

void Translation::continue_last_answer() {
  json::array& all = list("messages");
  if (all.empty() || all.back().at("role") != "assistant" || all.back().get_object().contains("tool_calls"))
    return;
  if (all.back().at("content").get_string().empty()) {
    all.pop_back();
  } else {
    set("continue_final_message", true, "messages");
  }
}

PreparedRequest Translation::read(const ServedModel& model) const {
  try {
    return read_request(Json::parse(json::serialize(request_), "the request"), *model.language,
                        model.defaults);
  } catch (const JsonError& error) {
    throw Failure(400, error.cause, clients_place(error.place));
  }
}

json::array& Translation::list(std::string_view key) {
  json::value& value = request_[key];
  return value.is_array() ? value.get_array() : value.emplace_array();
}

json::object& Translation::new_message(std::string_view role, const std::string& from) {
  json::array& all = list("messages");
  sources_.push_back({fmt::format("messages[{}]", all.size()), from, false});
  return all.emplace_back(json::object{{"role", role}, {"content", ""}}).get_object();
}

json::object& Translation::message_of(std::string_view role, const std::string& from) {
  json::array& all = list("messages");
  if (all.empty() || all.back().at("role").get_string() != role) return new_message(role, from);
  return all.back().get_object();
}

std::string Translation::clients_place(const std::string& place) const {
  const Source* nearest = nullptr;
  for (const Source& source : sources_) {
    if (lies_within(place, source.place) &&
        (nearest == nullptr || source.place.size() >= nearest->place.size()))
      nearest = &source;
  }
  if (nearest == nullptr) return place;
  return nearest->is_copy ? nearest->from + place.substr(nearest->place.size()) : nearest->from;
}

}  // namespace ck::http_api
