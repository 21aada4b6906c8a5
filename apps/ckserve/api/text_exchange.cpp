#include "http_api/text_exchange.hpp"

#include <algorithm>
#include <exception>

#include "support/json_format.hpp"

namespace ck::http_api {
namespace {

std::string message_of(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const std::bad_alloc&) {
    return "out of memory";
  } catch (const std::exception& exception) {
    return exception.what();
  }
}

}  // namespace

TextExchange::TextExchange(Order order, Dialect dialect)
    : order_(std::move(order)), dialect_(dialect), ended_(order_.submissions.size()) {}

std::string TextExchange::update(size_t index, const Generation& generation) {
  if (done_ || ended_.at(index)) return {};
  if (generation.error) return fail(500, message_of(generation.error));
  if (generation.ended && generation.finish == Finish::interrupted)
    return fail(503, "the request was stopped before its end");
  begin_once();
  if (generation.ended) count(index, generation);
  advance(index, generation);
  if (generation.ended && std::ranges::count(ended_, false) == 0) {
    const json::value whole = finish();
    if (!streams()) response_ = json_response(whole);
    done_ = true;
  }
  return std::exchange(events_, {});
}

std::string TextExchange::keep_alive() {
  if (done_) return {};
  begin_once();
  idle();
  return std::exchange(events_, {});
}

std::string TextExchange::fail(int status, std::string_view message) {
  if (done_) return {};
  const Failure failure(status, message);
  begin_once();
  abort(failure);
  response_ = failure.response(dialect_);
  done_ = true;
  return std::exchange(events_, {});
}

void TextExchange::send_data(const json::value& data) {
  if (streams()) events_.append("data: ").append(format_json(data)).append("\n");
}

void TextExchange::send_named(const json::object& event) {
  if (!streams()) return;
  events_.append("event: ").append(event.at("type").as_string()).append("\n");
  send_data(event);
}

void TextExchange::send_done() {
  if (streams()) events_ += "data: [DONE]\n\n";
}

void TextExchange::begin_once() {
  if (!std::exchange(begun_, true)) begin();
}

void TextExchange::count(size_t index, const Generation& generation) {
  ended_[index] = true;
  if (index % order_.choices_per_prompt == 0) {
    usage_.prompt += std::ssize(generation.prompt);
    usage_.cached += generation.cached;
  }
  usage_.generated += std::ssize(generation.tokens);
  usage_.reasoning += generation.reasoning_tokens;
  usage_.accepted_prediction += generation.accepted_prediction;
  usage_.rejected_prediction += generation.rejected_prediction;
}

}  // namespace ck::http_api
