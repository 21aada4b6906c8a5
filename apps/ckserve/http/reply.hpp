#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>

#include "http/message.hpp"

namespace ck::http {

/// The way from any thread to one client. No call waits for the client. Either send() is called, or else
/// begin_stream(), write() and end().
class Reply {
 public:
  /// A client is dropped when it is this far behind a stream.
  static constexpr size_t max_backlog_bytes = 16'000'000;

  /// What the connection has yet to write.
  struct Output {
    /// Without its body.
    std::optional<Response> head;
    bool streams = false;
    std::string bytes;
    bool ended = false;
  };

  /// `wake` asks the connection to call take(). `held` is kept for as long as anyone works on the request.
  Reply(std::function<void()> wake, std::shared_ptr<void> held);

  void send(Response response);
  /// `heartbeat` is called on the server's thread after each long silence, and may write.
  void begin_stream(Headers headers, std::function<void()> heartbeat);
  void write(std::string_view bytes);
  void end();
  /// The client has left or has stopped reading, so the work is for nobody.
  bool is_abandoned() const { return is_abandoned_; }

  /// For the connection.
  Output take();
  void beat();
  void abandon();

 private:
  void wake_once();

  std::mutex mutex_;
  Output output_;
  std::function<void()> wake_;
  bool has_woken_ = false;
  std::function<void()> heartbeat_;
  std::atomic<bool> is_abandoned_ = false;
  std::shared_ptr<void> held_;
};

}  // namespace ck::http
