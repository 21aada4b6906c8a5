#include "http_api/choice_exchange.hpp"

#include <algorithm>
#include <utility>

namespace ck::http_api {

ChoiceExchange::ChoiceExchange(Order order, const Names& names)
    : TextExchange(std::move(order), Dialect::openai),
      names_(names),
      id_(new_id(names.id_prefix)),
      kept_(choices()) {}

void ChoiceExchange::send_choice(json::object choice) {
  json::array items;
  items.emplace_back(std::move(choice));
  json::object chunk = envelope(names_.chunk, std::move(items));
  if (order().streams_usage) chunk["usage"] = nullptr;
  send_data(std::move(chunk));
}

// A comment would not do: clients that wait for a chunk never see it.
void ChoiceExchange::idle() {
  size_t index = 0;
  while (has_ended(index)) ++index;
  send_choice(empty_choice(index));
}

void ChoiceExchange::abort(const Failure& failure) {
  send_data(failure.body(Dialect::openai));
  send_done();
}

json::object ChoiceExchange::finish() {
  if (order().streams_usage) {
    json::object chunk = envelope(names_.chunk, json::array());
    chunk["usage"] = usage_json();
    send_data(std::move(chunk));
  }
  send_done();
  json::object whole = envelope(names_.whole, std::move(kept_));
  whole["usage"] = usage_json();
  return whole;
}

json::object ChoiceExchange::envelope(std::string_view object, json::array items) const {
  return {{"id", id_},
          {"object", object},
          {"created", created_},
          {"model", order().model->name},
          {"choices", std::move(items)}};
}

json::object ChoiceExchange::usage_json() const {
  return {{"prompt_tokens", usage().prompt},
          {"completion_tokens", usage().generated},
          {"total_tokens", usage().prompt + usage().generated},
          {"prompt_tokens_details", json::object{{"cached_tokens", usage().cached}}},
          {"completion_tokens_details",
           {{"reasoning_tokens", usage().reasoning},
            {"accepted_prediction_tokens", usage().accepted_prediction},
            {"rejected_prediction_tokens", usage().rejected_prediction}}}};
}

std::string_view finish_reason_of(const Generation& generation) {
  return was_cut(generation.finish) ? "length" : name_of(generation.finish);
}

double finite_logprob(float logprob) { return std::max(logprob, -9999.0F); }

}  // namespace ck::http_api
