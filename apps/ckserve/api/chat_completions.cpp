// OpenAI's /v1/chat/completions.
#include <algorithm>
#include <iterator>
#include <optional>
#include <vector>

#include "http_api/choice_exchange.hpp"
#include "http_api/token_texts.hpp"
#include "http_api/translation.hpp"

namespace ck::http_api {
namespace {

json::object call_json(const ToolCall& call) {
  return {{"id", call.id},
          {"type", "function"},
          {"function", {{"name", call.name}, {"arguments", call.arguments}}}};
}

json::object message_json(const Reply& reply) {
  json::object message{{"role", "assistant"}, {"content", reply.content}, {"refusal", nullptr}};
  if (!reply.reasoning.empty()) message["reasoning_content"] = reply.reasoning;
  if (reply.calls.empty()) return message;
  if (reply.content.empty()) message["content"] = nullptr;
  json::array& calls = message["tool_calls"].emplace_array();
  for (const ToolCall& call : reply.calls) calls.emplace_back(call_json(call));
  return message;
}

class ChatExchange final : public ChoiceExchange {
 public:
  explicit ChatExchange(Order chat)
      : ChoiceExchange(std::move(chat), {"chatcmpl-", "chat.completion", "chat.completion.chunk"}),
        sent_(choices()) {
    const RequestSettings& settings = order().submissions.front().settings;
    if (!settings.logprobs) return;
    const Language& language = *order().model->language;
    texts_.emplace(language.tokenizer());
    if (settings.ignore_eos) return;
    end_ids_ = language.stop_ids();
    std::ranges::copy(language.turn_end_ids(), std::back_inserter(end_ids_));
  }

 private:
  /// How much of each part of a choice.
  struct Sent {
    size_t reasoning = 0, content = 0, scores = 0;
    std::vector<size_t> arguments;
  };

  json::object empty_choice(size_t index) const override {
    return {{"index", index}, {"delta", json::object()}, {"logprobs", nullptr}, {"finish_reason", nullptr}};
  }

  // OpenAI's client makes its list of choices in the order in which it first sees them.
  void begin() override {
    for (size_t index = 0; index < choices(); ++index) {
      json::object choice = empty_choice(index);
      choice["delta"] = {{"role", "assistant"}, {"content", nullptr}};
      send_choice(std::move(choice));
    }
  }

  void advance(size_t index, const Generation& generation) override {
    if (streams()) {
      send_news(index, generation);
    } else if (generation.ended) {
      keep_choice(index, {{"index", index},
                          {"message", message_json(generation)},
                          {"logprobs", new_logprobs(generation, sent_[index])},
                          {"finish_reason", finish_reason_of(generation)}});
    }
  }

  void send_news(size_t index, const Generation& generation) {
    json::object delta = new_delta(generation, sent_[index]);
    json::value logprobs = new_logprobs(generation, sent_[index]);
    if (!delta.empty() || (logprobs.is_object() && !logprobs.at("content").as_array().empty())) {
      json::object choice = empty_choice(index);
      choice["delta"] = std::move(delta);
      choice["logprobs"] = std::move(logprobs);
      send_choice(std::move(choice));
    }
    if (!generation.ended) return;
    json::object last = empty_choice(index);
    last["finish_reason"] = finish_reason_of(generation);
    send_choice(std::move(last));
  }

  static json::object new_delta(const Generation& generation, Sent& sent) {
    json::object delta;
    if (const auto text = take_new(generation.reasoning, sent.reasoning); !text.empty())
      delta["reasoning_content"] = text;
    // Content is null only beside calls.
    const bool says_nothing = generation.ended && generation.content.empty() && generation.calls.empty();
    if (const auto text = take_new(generation.content, sent.content); !text.empty() || says_nothing)
      delta["content"] = text;
    json::array calls;
    for (size_t index = 0; index < generation.calls.size(); ++index) {
      const ToolCall& call = generation.calls[index];
      if (index == sent.arguments.size()) {
        sent.arguments.push_back(call.arguments.size());
        calls.emplace_back(call_json(call)).get_object()["index"] = index;
      } else if (const auto text = take_new(call.arguments, sent.arguments[index]); !text.empty()) {
        calls.push_back({{"index", index}, {"function", json::object{{"arguments", text}}}});
      }
    }
    if (!calls.empty()) delta["tool_calls"] = std::move(calls);
    return delta;
  }

  json::value new_logprobs(const Generation& generation, Sent& sent) const {
    if (!generation.scores) return nullptr;
    json::array entries;
    for (; sent.scores < generation.scores->size(); ++sent.scores) {
      const TokenId token = generation.tokens[sent.scores];
      if (std::ranges::count(end_ids_, token) != 0) continue;
      const TokenScore& score = (*generation.scores)[sent.scores];
      json::object entry = scored_json({token, score.logprob});
      json::array& best = entry["top_logprobs"].emplace_array();
      for (const ScoredToken& other : score.best) best.emplace_back(scored_json(other));
      entries.emplace_back(std::move(entry));
    }
    return {{"content", std::move(entries)}, {"refusal", nullptr}};
  }

  json::object scored_json(const ScoredToken& scored) const {
    return {{"token", texts_->name(scored.token)},
            {"logprob", finite_logprob(scored.logprob)},
            {"bytes", texts_->byte_list(scored.token)}};
  }

  std::vector<Sent> sent_;
  /// Both are for log-probabilities, which leave out the token that ends the reply.
  std::optional<TokenTexts> texts_;
  std::vector<TokenId> end_ids_;
};

}  // namespace

Outcome chat_completions(const Call& call) {
  Order order(call, /*takes_n=*/true);
  call.body.at("messages");
  refuse_keys(call.body, {{"echo", "false"}, {"moderation"}});
  order.add(Translation(call.body, {"n", "best_of"}).read(*order.model), "messages");
  return std::make_unique<ChatExchange>(std::move(order));
}

}  // namespace ck::http_api
