#include "generate/growing_generator.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "host/resources.hpp"
#include "runtime/text_model.hpp"
#include "runtime/usual_step.hpp"

namespace ck {

int64_t context_to_hold(int64_t prompt_size, std::optional<int64_t> answer_size) {
  const int64_t answer = std::min<int64_t>(answer_size.value_or(default_context / 2), INT32_MAX);
  return std::max(default_context, prompt_size + answer);
}

GrowingGenerator::GrowingGenerator(TextModel model, std::optional<int64_t> fixed_context, Open open)
    : language_(*model.language),
      open_(std::move(open)),
      context_(fixed_context.value_or(usual_context(model.engine->graph(), 0))),
      sizes_{generator_->scheduler().vocab(), context_for(model.engine->graph(), fixed_context.value_or(0)),
             context_for(model.engine->graph(), 0)} {}

std::shared_ptr<GrowingGenerator::Ticket> GrowingGenerator::submit(PreparedRequest request) {
  check_request(request.prompt, request.settings, sizes_);
  const bool waits = !waiting_.empty() || !generator_ || context_of(request) > context_;
  auto ticket = std::make_shared<Ticket>();
  ticket->request_ = std::move(request);
  waits ? waiting_.push_back(ticket) : start(*ticket);
  return ticket;
}

void GrowingGenerator::cancel(Ticket& ticket) {
  if (ticket.result().ended) return;
  if (ticket.started_) return generator_->scheduler().cancel(*ticket.started_);
  ticket.unstarted_.prompt = std::move(ticket.request_.prompt.tokens);
  ticket.unstarted_.finish = Finish::interrupted;
  ticket.unstarted_.ended = true;
  waiting_.erase(std::ranges::find(waiting_, &ticket, [](const auto& each) { return each.get(); }));
}

void GrowingGenerator::step() {
  if (!waiting_.empty() && started() == 0) start_waiting();
  if (generator_) generator_->step();
}

int64_t GrowingGenerator::context_of(const PreparedRequest& request) const {
  const std::optional<int64_t>& given = request.settings.max_tokens;
  const int64_t wanted =
      context_to_hold(std::ssize(request.prompt.tokens), given ? given : language_.config().max_new_tokens);
  return std::clamp(wanted, first_context_, sizes_.context);
}

// The old cache goes first, as its memory counts against the new one.
void GrowingGenerator::reopen(int64_t context) {
  generator_.reset();
  generator_ = open_(context);
  context_ = context;
}

// It takes a power of two, so that prompts which grow longer do not each empty the cache.
void GrowingGenerator::grow(int64_t needed) {
  int64_t wanted =
      std::min(static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(needed))), sizes_.context);
  while (needed > context_ && wanted > context_) {
    try {
      return reopen(wanted);
    } catch (const OutOfMemory&) {
      wanted = std::max(wanted * 3 / 4, wanted > needed ? needed : context_);
      sizes_.context = wanted;
    }
  }
  if (!generator_) reopen(context_);
}

void GrowingGenerator::start(Ticket& ticket) {
  const int64_t context = context_of(ticket.request_);
  PreparedRequest request = std::exchange(ticket.request_, {});
  ticket.started_ = generator_->submit(std::move(request.prompt), request.settings, {}, context);
}

void GrowingGenerator::start_waiting() {
  int64_t needed = 0;
  for (const std::shared_ptr<Ticket>& ticket : waiting_)
    needed = std::max(needed, context_of(ticket->request_));
  for (const std::shared_ptr<Ticket>& ticket : std::exchange(waiting_, {})) {
    try {
      // Only the first grows it. The others open it again if that has failed.
      grow(std::exchange(needed, 0));
      start(*ticket);
    } catch (...) {
      ticket->unstarted_.error = std::current_exception();
      ticket->unstarted_.ended = true;
    }
  }
}

}  // namespace ck
