#include "http_api/block_exchange.hpp"

#include <utility>

namespace ck::http_api {

BlockExchange::BlockExchange(Order order, Dialect dialect, bool shows_reasoning)
    : TextExchange(std::move(order), dialect), shows_reasoning_(shows_reasoning) {}

void BlockExchange::advance(size_t /*index*/, const Generation& generation) {
  if (has_block()) add_news(block().kind, generation);
  // A closed block cannot be opened again, so text that follows a call waits until the call is surely whole.
  if (has_block() && block().kind == Kind::call && calls_ == generation.calls.size() && !generation.ended)
    return;
  add_news(Kind::reasoning, generation);
  add_news(Kind::text, generation);
  while (calls_ < generation.calls.size()) {
    const ToolCall& call = generation.calls[calls_++];
    start({.kind = Kind::call, .call_id = call.id, .name = call.name});
    arguments_ = 0;
    add_news(Kind::call, generation);
  }
  if (!generation.ended) return;
  if (!has_block()) start({Kind::text});
  close_block(!was_cut(generation.finish));
  ending_ = generation.finish;
  stop_string_ = generation.stop_string;
}

void BlockExchange::start(Block next) {
  if (has_block()) close_block(true);
  blocks_.push_back(std::move(next));
  open_block();
}

void BlockExchange::add(Kind kind, std::string_view text) {
  if (text.empty()) return;
  if (!has_block() || block().kind != kind) start({kind});
  blocks_.back().text += text;
  extend_block(text);
}

void BlockExchange::add_news(Kind kind, const Reply& reply) {
  if (kind == Kind::reasoning && shows_reasoning_) add(kind, take_new(reply.reasoning, reasoning_));
  if (kind == Kind::text) add(kind, take_new(reply.content, content_));
  if (kind == Kind::call) add(kind, take_new(reply.calls[calls_ - 1].arguments, arguments_));
}

}  // namespace ck::http_api
