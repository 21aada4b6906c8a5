#include "request_queue.hpp"

#include <utility>

#include <boost/json/value.hpp>

#include "common/messages.hpp"
#include "generate/request_json.hpp"
#include "interrupt.hpp"
#include "support/printable_json.hpp"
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
      if (!first.ticket || first.ticket->result().ended) {
        Answer answer = answer_to(first);
        entries_.pop_front();
        return answer;
      }
    }
    if (InterruptScope::requested()) return std::nullopt;
    while (has_room() && admit_line()) {
    }
    if (entries_.empty()) return std::nullopt;
    if (running() > 0) generator_->step();
  }
}

bool RequestQueue::has_room() const {
  return running() < parallel_ && std::ssize(entries_) < parallel_ * results_held;
}

bool RequestQueue::admit_line() {
  std::optional<LineReader::Line> line = lines_.next();
  while (line && requests_read_++ % share_.count != share_.index) line = lines_.next();
  if (!line) return false;
  Entry& entry = entries_.emplace_back(Entry{.line = line->number});
  if (std::optional<PreparedRequest> request = request_in(*line, entry)) start(std::move(*request), entry);
  return true;
}

std::optional<PreparedRequest> RequestQueue::request_in(const LineReader::Line& line, Entry& entry) const {
  const std::string place = place_of(entry);
  try {
    if (std::ssize(line.text) > max_request_bytes)
      fail("it is over the limit of {}", format_bytes(max_request_bytes));
    about(place, [&] { check_text(line.text); });
    const Json request = Json::parse(line.text, place);
    if (!request.is_object()) request.reject("expected an object");
    return read_request(request, models_.language(), options_.settings);
  } catch (...) {
    entry.error = current_failure(place);
    return std::nullopt;
  }
}

// A model that cannot run at its usual context ends the command. What else fails is this line's fault.
void RequestQueue::start(PreparedRequest request, Entry& entry) {
  if (!generator_) {
    const auto open = [this, prompt_size = std::ssize(request.prompt.tokens)](int64_t context) {
      return models_.new_generator(context, parallel_, prompt_size, reporter_);
    };
    generator_.emplace(models_.model(), options_.context, open);
  }
  try {
    entry.ticket = generator_->submit(std::move(request));
  } catch (...) {
    entry.error = current_failure(place_of(entry));
  }
}

RequestQueue::Answer RequestQueue::answer_to(Entry& entry) {
  try {
    if (entry.ticket) {
      const Generation& result = entry.ticket->result();
      if (result.error) std::rethrow_exception(result.error);
      new_tokens_ += std::ssize(result.tokens);
      return {printable_json(to_json(result))};
    }
  } catch (...) {
    entry.error = current_failure(place_of(entry));
  }
  return {printable_json(error_to_json(entry.error)), true};
}

std::string RequestQueue::place_of(const Entry& entry) const {
  return fmt::format("{}: line {}", options_.requests_file, entry.line);
}

}  // namespace ck::cli
