#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>

namespace ck::serve {

/// Writes on a thread of its own, so that a reader who stalls holds up no connection. Its end waits until all
/// is written.
class RequestLog {
 public:
  /// Lines that find so much waiting are only counted.
  static constexpr size_t max_waiting_bytes = 1'000'000;

  /// `write` must not throw.
  explicit RequestLog(std::function<void(std::string_view)> write);

  void add(std::string_view line);

 private:
  void work(const std::stop_token& stop);

  std::function<void(std::string_view)> write_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::string waiting_;
  int64_t dropped_ = 0;
  std::jthread thread_;
};

}  // namespace ck::serve
