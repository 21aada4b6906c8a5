// Anthropic's /v1/messages.
#include <utility>

#include "http_api/block_exchange.hpp"
#include "http_api/messages_request.hpp"
#include "http_api/models.hpp"
#include "support/json_parser.hpp"
#include "support/text_file.hpp"

namespace ck::http_api {
namespace {

// A call that was cut short has no input, and the answer's stop reason says why.
json::value input_of(std::string_view arguments) {
  try {
    return parse_json(arguments);
  } catch (const TextError&) {
    return json::object();
  }
}

class MessageExchange final : public BlockExchange {
 public:
  MessageExchange(Order turn, bool shows_reasoning)
      : BlockExchange(std::move(turn), Dialect::anthropic, shows_reasoning),
        prompt_size_(std::ssize(order().submissions.front().prompt.tokens)) {}

 private:
  void begin() override { send_named({{"type", "message_start"}, {"message", message_so_far()}}); }
  void idle() override { send_named({{"type", "ping"}}); }
  void abort(const Failure& failure) override { send_named(failure.body(Dialect::anthropic)); }

  void open_block() override {
    send_named({{"type", "content_block_start"}, {"index", block_index()}, {"content_block", block_json()}});
  }

  void extend_block(std::string_view text) override {
    json::object delta{{"type", "text_delta"}, {"text", text}};
    if (block().kind == Kind::reasoning) delta = {{"type", "thinking_delta"}, {"thinking", text}};
    if (block().kind == Kind::call) delta = {{"type", "input_json_delta"}, {"partial_json", text}};
    send_named({{"type", "content_block_delta"}, {"index", block_index()}, {"delta", std::move(delta)}});
  }

  void close_block(bool /*whole*/) override {
    send_named({{"type", "content_block_stop"}, {"index", block_index()}});
    content_.emplace_back(block_json());
  }

  json::object finish() override {
    json::object stop{{"stop_reason", stop_reason()}, {"stop_sequence", nullptr}};
    if (stop_reason() == "stop_sequence") stop["stop_sequence"] = stop_string();
    send_named({{"type", "message_delta"}, {"delta", stop}, {"usage", usage_json()}});
    send_named({{"type", "message_stop"}});
    json::object message = message_so_far();
    for (const auto& member : stop) message[member.key()] = member.value();
    return message;
  }

  std::string_view stop_reason() const {
    if (ending() == Finish::length) return "max_tokens";
    if (ending() == Finish::context) return "model_context_window_exceeded";
    if (ending() == Finish::tool_calls) return "tool_use";
    return stop_string().empty() ? "end_turn" : "stop_sequence";
  }

  json::object block_json() const {
    const auto& [kind, text, call_id, name] = block();
    if (kind == Kind::reasoning) return {{"type", "thinking"}, {"thinking", text}, {"signature", ""}};
    if (kind == Kind::text) return {{"type", "text"}, {"text", text}};
    return {{"type", "tool_use"}, {"id", call_id}, {"name", name}, {"input", input_of(text)}};
  }

  json::object message_so_far() const {
    return {{"id", id_},
            {"type", "message"},
            {"role", "assistant"},
            {"model", order().model->name},
            {"content", content_},
            {"stop_reason", nullptr},
            {"stop_sequence", nullptr},
            {"usage", usage_json()}};
  }

  // Here the three counts of input add up to the prompt.
  json::object usage_json() const {
    return {{"input_tokens", prompt_size_ - usage().cached},
            {"cache_read_input_tokens", usage().cached},
            {"cache_creation_input_tokens", 0},
            {"output_tokens", usage().generated},
            {"output_tokens_details", json::object{{"thinking_tokens", usage().reasoning}}}};
  }

  std::string id_ = new_id("msg_");
  int64_t prompt_size_;
  json::array content_;
};

}  // namespace

Outcome messages(const Call& call) {
  Order order(call, /*takes_n=*/false);
  order.add(translate_messages(call.body).read(*order.model), "messages");
  return std::make_unique<MessageExchange>(std::move(order), asks_for_thinking(call.body));
}

Outcome count_message_tokens(const Call& call) {
  const ServedModel& model = call.models[choose_model(call, ModelTask::generate)];
  return json_response(
      json::object{{"input_tokens", translate_messages(call.body).read(model).prompt.tokens.size()}});
}

}  // namespace ck::http_api
