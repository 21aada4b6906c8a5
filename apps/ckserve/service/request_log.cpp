#include "service/request_log.hpp"

#include <utility>

#include <fmt/format.h>

namespace ck::serve {

RequestLog::RequestLog(std::function<void(std::string_view)> write)
    : write_(std::move(write)), thread_([this](const std::stop_token& stop) { work(stop); }) {}

void RequestLog::add(std::string_view line) {
  const std::lock_guard lock(mutex_);
  if (waiting_.size() < max_waiting_bytes) {
    waiting_ += line;
  } else {
    ++dropped_;
  }
  changed_.notify_one();
}

void RequestLog::work(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [this] { return !waiting_.empty(); })) {
    const std::string lines = std::exchange(waiting_, {});
    const int64_t dropped = std::exchange(dropped_, 0);
    lock.unlock();
    write_(lines);
    if (dropped > 0) write_(fmt::format("ckserve: lines left out, as the log was not read: {}\n", dropped));
    lock.lock();
  }
}

}  // namespace ck::serve
