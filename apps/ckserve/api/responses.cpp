// OpenAI's /v1/responses.
#include <utility>

#include "http_api/block_exchange.hpp"
#include "http_api/models.hpp"
#include "http_api/responses_request.hpp"

namespace ck::http_api {
namespace {

class ResponseExchange final : public BlockExchange {
 public:
  ResponseExchange(Order turn, ResponsesRequest request)
      : BlockExchange(std::move(turn), Dialect::openai, /*shows_reasoning=*/true),
        repeated_(std::move(request.repeated)),
        members_(std::move(request.members)) {}

 private:
  void begin() override {
    send_response("response.created", response_json("in_progress"));
    idle();
  }

  // A client may take a response's output for all that there is, which it is not while an item is open.
  void idle() override {
    if (has_block()) return extend_block("");
    send_response("response.in_progress", response_json("in_progress"));
  }

  // The event has its keys twice: where its schema puts them, and where OpenAI's client looks for an error.
  void abort(const Failure& failure) override {
    json::object event = failure.body(Dialect::openai);
    const json::value error = event.at("error");
    for (const std::string_view key : {"code", "message", "param"}) event[key] = error.at(key);
    send_event("error", std::move(event));
    json::object failed = response_json("failed");
    failed["error"] = {{"code", "server_error"}, {"message", error.at("message")}};
    send_response("response.failed", std::move(failed));
  }

  void open_block() override {
    item_id_ = new_id(block().kind == Kind::call ? "fc_" : block().kind == Kind::text ? "msg_" : "rs_");
    send_item("response.output_item.added", item_json("in_progress"));
    if (block().kind != Kind::call) send_within_item("response.content_part.added", "part", part_json());
  }

  void extend_block(std::string_view text) override { send_text(".delta", "delta", text); }

  void close_block(bool whole) override {
    send_text(".done", block().kind == Kind::call ? "arguments" : "text", block().text);
    json::object item = item_json(whole ? "completed" : "incomplete");
    if (block().kind != Kind::call) {
      send_within_item("response.content_part.done", "part", part_json());
      item["content"].as_array().emplace_back(part_json());
    }
    send_item("response.output_item.done", item);
    output_.emplace_back(std::move(item));
  }

  json::object finish() override {
    const bool cut = was_cut(ending());
    json::object whole = response_json(cut ? "incomplete" : "completed");
    if (cut) whole["incomplete_details"] = json::object{{"reason", "max_output_tokens"}};
    whole["usage"] = {
        {"input_tokens", usage().prompt},
        {"input_tokens_details", {{"cached_tokens", usage().cached}, {"cache_write_tokens", 0}}},
        {"output_tokens", usage().generated},
        {"output_tokens_details", json::object{{"reasoning_tokens", usage().reasoning}}},
        {"total_tokens", usage().prompt + usage().generated}};
    send_response(cut ? "response.incomplete" : "response.completed", whole);
    return whole;
  }

  json::object response_json(std::string_view status) const {
    json::object response{{"id", id_},
                          {"object", "response"},
                          {"created_at", created_},
                          {"status", status},
                          {"model", order().model->name},
                          {"output", output_},
                          {"error", nullptr},
                          {"incomplete_details", nullptr},
                          {"usage", nullptr},
                          {"previous_response_id", nullptr},
                          {"store", false},
                          {"truncation", "disabled"}};
    for (const auto& member : repeated_) response[member.key()] = member.value();
    return response;
  }

  /// A message, or reasoning, has no content yet.
  json::object item_json(std::string_view status) const {
    const auto& [kind, text, call_id, name] = block();
    json::object item{{"id", item_id_}, {"status", status}};
    if (kind == Kind::call) {
      item.insert({{"type", "function_call"}, {"call_id", call_id}, {"name", name}, {"arguments", text}});
      if (const auto member = members_.find(name); member != members_.end()) {
        item["namespace"] = member->second.name_space;
        item["name"] = member->second.name;
      }
    } else if (kind == Kind::text) {
      item.insert({{"type", "message"}, {"role", "assistant"}, {"content", json::array()}});
    } else {
      item.insert({{"type", "reasoning"}, {"summary", json::array()}, {"content", json::array()}});
    }
    return item;
  }

  json::object part_json() const {
    if (block().kind == Kind::reasoning) return {{"type", "reasoning_text"}, {"text", block().text}};
    return {{"type", "output_text"},
            {"text", block().text},
            {"annotations", json::array()},
            {"logprobs", json::array()}};
  }

  void send_text(std::string_view stage, std::string_view key, std::string_view text) {
    const std::string_view subject = block().kind == Kind::call   ? "function_call_arguments"
                                     : block().kind == Kind::text ? "output_text"
                                                                  : "reasoning_text";
    send_within_item(fmt::format("response.{}{}", subject, stage), key, json::string(text));
  }

  void send_within_item(std::string_view type, std::string_view key, json::value value) {
    json::object event{{"item_id", item_id_}, {"output_index", block_index()}};
    if (block().kind != Kind::call) event["content_index"] = 0;
    if (type.starts_with("response.output_text.")) event["logprobs"] = json::array();
    event[key] = std::move(value);
    send_event(type, std::move(event));
  }

  void send_item(std::string_view type, json::object item) {
    send_event(type, {{"output_index", block_index()}, {"item", std::move(item)}});
  }

  void send_response(std::string_view type, json::object response) {
    send_event(type, {{"response", std::move(response)}});
  }

  void send_event(std::string_view type, json::object fields) {
    json::object event{{"type", type}, {"sequence_number", sequence_number_++}};
    for (auto& member : fields) event[member.key()] = std::move(member.value());
    send_named(event);
  }

  json::object repeated_;
  std::map<std::string, ResponsesRequest::Member> members_;
  std::string id_ = new_id("resp_");
  int64_t created_ = unix_time();
  int64_t sequence_number_ = 0;
  std::string item_id_;
  json::array output_;
};

}  // namespace

Outcome responses(const Call& call) {
  Order order(call, /*takes_n=*/false);
  ResponsesRequest request(call.body);
  order.add(request.translation.read(*order.model), "input");
  return std::make_unique<ResponseExchange>(std::move(order), std::move(request));
}

Outcome count_input_tokens(const Call& call) {
  const ServedModel& model = call.models[choose_model(call, ModelTask::generate)];
  const size_t count = ResponsesRequest(call.body).translation.read(model).prompt.tokens.size();
  return json_response({{"object", "response.input_tokens"}, {"input_tokens", count}});
}

}  // namespace ck::http_api
