#include "request_queue.hpp"

#include <algorithm>

#include <boost/json/value.hpp>

#include "common/messages.hpp"
#include "generate/request_json.hpp"
#include "interrupt.hpp"
#include "support/json_format.hpp"
#include "support/text_file.hpp"

namespace ck::cli {
namespace {

/// For each request that runs, so many results may wait behind a slow one.
constexpr int64_t results_held = 32;

/// The message of the exception being handled.
std::string current_failure(const std::string& place) {
  std::string message;
  try {
    throw;
  } catch (const TextError& error) {
    message = error.line == 1 && std::string_view(error.what()).starts_with(place)
                  ? fmt::format("{}, column {}: {}", place, error.column, error.cause)
                  : error.what();
  } catch (const Error& error) {
    message = message_of(error);
  } catch (const std::bad_alloc&) {
    message = "out of memory";
  }
  return message.starts_with(place) ? message : place + ": " + message;
}

}  // namespace

RequestQueue::RequestQueue(const TextModels& models, const TextOptions& options, Share share,
                           Reporter& reporter)
    : models_(models),
      options_(options),
      share_(share),
      reporter_(reporter),
      parallel_(options.parallel.value_or(default_parallel)),
      lines_(options.requests_file, max_request_bytes) {}

std::optional<RequestQueue::Answer> RequestQueue::next() {
  while (true) {
    if (!entries_.empty()) {
      Entry& first = entries_.front();
      if (first.request ? first.request->result().ended : !first.waiting) {
        Answer answer = answer_to(first);
        entries_.pop_front();
        return answer;
      }
    }
    if (InterruptScope::requested()) return std::nullopt;
    admit();
    if (entries_.empty()) return std::nullopt;
    if (running() > 0) generator_->step();
  }
}

void RequestQueue::admit() {
  while (running() < parallel_) {
    const bool waits = !entries_.empty() && entries_.back().waiting;
    if (!waits && (std::ssize(entries_) >= parallel_ * results_held || !read_line())) return;
    Entry& entry = entries_.back();
    if (!entry.waiting) continue;
    const bool fits = generator_ && entry.waiting->context <= generator_->scheduler().context();
    if (!fits && running() > 0) return;
    start(entry);
  }
}

bool RequestQueue::read_line() {
  std::optional<LineReader::Line> line = lines_.next();
  while (line && requests_read_++ % share_.count != share_.index) line = lines_.next();
  if (!line) return false;
  Entry& entry = entries_.emplace_back(Entry{.line = line->number});
  const std::string place = place_of(entry);
  try {
    if (std::ssize(line->text) > max_request_bytes)
      fail("it is over the limit of {}", format_bytes(max_request_bytes));
    about(place, [&] { check_text(line->text); });
    const Json request = Json::parse(line->text, place);
    if (!request.is_object()) request.reject("expected an object");
    Waiting waiting{read_request(request, models_.language(), options_.settings)};
    waiting.context = models_.context_for(waiting.prompt, waiting.settings);
    // Nothing is to grow for a prompt that will be refused.
    if (std::ssize(waiting.prompt.tokens) > waiting.context) waiting.context = 0;
    entry.waiting = std::move(waiting);
  } catch (...) {
    entry.error = current_failure(place);
  }
  return true;
}

// A model that cannot run at its usual context ends the command. What else fails is this line's fault.
void RequestQueue::start(Entry& entry) {
  Waiting waiting = *std::exchange(entry.waiting, std::nullopt);
  if (!generator_) {
    generator_ = models_.new_generator(models_.context_for({}, {.max_tokens = 0}), parallel_,
                                       std::ssize(waiting.prompt.tokens), reporter_);
  }
  try {
    if (waiting.context > generator_->scheduler().context()) grow_to(waiting);
    entry.request = generator_->submit(std::move(waiting.prompt), waiting.settings, {}, waiting.context);
  } catch (...) {
    entry.error = current_failure(place_of(entry));
  }
}

// It takes more than it needs, so that lines which grow longer do not each empty the batch and the cache.
void RequestQueue::grow_to(const Waiting& waiting) {
  const int64_t ample = models_.context_for({}, {.max_tokens = waiting.context * 3 / 2});
  generator_.reset();
  generator_ = models_.new_generator(ample, parallel_, std::ssize(waiting.prompt.tokens), reporter_);
}

RequestQueue::Answer RequestQueue::answer_to(Entry& entry) {
  try {
    if (entry.request) {
      const Generation& result = entry.request->result();
      if (result.error) std::rethrow_exception(result.error);
      new_tokens_ += std::ssize(result.tokens);
      return {format_json(to_json(result))};
    }
  } catch (...) {
    entry.error = current_failure(place_of(entry));
  }
  return {format_json(error_to_json(entry.error)), true};
}

std::string RequestQueue::place_of(const Entry& entry) const {
  return fmt::format("{}: line {}", options_.requests_file, entry.line);
}

}  // namespace ck::cli
