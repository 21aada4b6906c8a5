#include "api/growing_generator.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "host/resources.hpp"
#include "runtime/text_model.hpp"
#include "runtime/usual_step.hpp"

namespace ck::api {

GrowingGenerator::GrowingGenerator(TextModel model, const GeneratorOptions& options, int64_t most_context)
    : model_(model),
      options_(options),
      sizes_{vocab_of(model.engine->graph()), most_context, context_for(model.engine->graph(), 0)} {
  open(context());
}

std::shared_ptr<GrowingGenerator::Ticket> GrowingGenerator::submit(PreparedRequest request) {
  check_request(request.prompt, request.settings, sizes_);
  const bool waits = !waiting_.empty() || !generator_ || context_needed(request) > context();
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
  if (!waiting_.empty() && (!generator_ || generator_->scheduler().jobs() == 0)) {
    grow();
    for (const std::shared_ptr<Ticket>& ticket : std::exchange(waiting_, {})) {
      try {
        start(*ticket);
      } catch (...) {
        ticket->unstarted_.error = std::current_exception();
        ticket->unstarted_.ended = true;
      }
    }
  }
  if (generator_) generator_->step();
}

// An answer without a limit gets at least half of the usual context.
int64_t GrowingGenerator::context_needed(const PreparedRequest& request) const {
  const int64_t most = max_tokens_of(model_.language->config(), request.settings, request.prompt);
  const bool is_limited = request.settings.max_tokens || most != RequestSettings::rest_of_context;
  return std::min(std::ssize(request.prompt.tokens) + (is_limited ? most : default_context / 2),
                  sizes_.context);
}

void GrowingGenerator::open(int64_t context) {
  GeneratorOptions options = options_;
  options.scheduling.context = context;
  try {
    generator_.emplace(model_, options).load_weights();
  } catch (...) {
    generator_.reset();
    throw;
  }
  options_ = options;
}

// It takes a power of two, so that prompts which grow longer do not each empty the cache.
void GrowingGenerator::grow() {
  int64_t needed = 0;
  for (const std::shared_ptr<Ticket>& ticket : waiting_)
    needed = std::max(needed, context_needed(ticket->request_));
  if (generator_ && needed <= context()) return;
  auto wanted = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(needed)));
  for (wanted = std::min(wanted, sizes_.context); wanted > context(); wanted = wanted * 3 / 4) {
    try {
      return open(wanted);
    } catch (const OutOfMemory&) {
      sizes_.context = std::max(wanted * 3 / 4, context());
    }
  }
  open(context());
}

void GrowingGenerator::start(Ticket& ticket) {
  PreparedRequest request = std::exchange(ticket.request_, {});
  ticket.started_ = generator_->submit(std::move(request.prompt), request.settings);
}

}  // namespace ck::api
