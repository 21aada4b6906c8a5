#include "http/reply.hpp"

#include <utility>

namespace ck::http {

Reply::Reply(std::function<void()> wake, std::shared_ptr<void> held)
    : wake_(std::move(wake)), held_(std::move(held)) {}

// `mutex_` is held, so that abandon() cannot return while the connection is being woken.
void Reply::wake_once() {
  if (wake_ && !std::exchange(has_woken_, true)) wake_();
}

void Reply::send(Response response) {
  const std::lock_guard lock(mutex_);
  output_.bytes = std::exchange(response.body, {});
  output_.head = std::move(response);
  output_.ended = true;
  wake_once();
}

void Reply::begin_stream(Headers headers, std::function<void()> heartbeat) {
  const std::lock_guard lock(mutex_);
  output_.head = {.headers = std::move(headers)};
  output_.streams = true;
  heartbeat_ = std::move(heartbeat);
  wake_once();
}

void Reply::write(std::string_view bytes) {
  if (bytes.empty()) return;
  const std::lock_guard lock(mutex_);
  if (output_.bytes.size() > max_backlog_bytes) is_abandoned_ = true;
  if (!is_abandoned_) output_.bytes += bytes;
  wake_once();
}

void Reply::end() {
  const std::lock_guard lock(mutex_);
  output_.ended = true;
  wake_once();
}

Reply::Output Reply::take() {
  const std::lock_guard lock(mutex_);
  has_woken_ = false;
  return std::exchange(output_, {.streams = output_.streams});
}

void Reply::beat() {
  std::unique_lock lock(mutex_);
  const std::function<void()> heartbeat = heartbeat_;
  lock.unlock();
  if (heartbeat) heartbeat();
}

void Reply::abandon() {
  const std::lock_guard lock(mutex_);
  is_abandoned_ = true;
  wake_ = nullptr;
}

}  // namespace ck::http
