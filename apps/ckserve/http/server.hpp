// An HTTP/1.1 server that knows no route. docs/serving.md states its limits.
#pragma once

#include <cstdint>
#include <memory>

#include "http/reply.hpp"

namespace ck::http {

struct Limits {
  static constexpr uint32_t header_bytes = 32'768;
  /// A body or a response may fall behind this speed by `timeout_seconds`, and stand still for as long.
  static constexpr double least_bytes_a_second = 64'000;
  /// All bodies together may be so many of the largest. Small ones are taken regardless.
  static constexpr int64_t bodies_at_once = 16;
  static constexpr int64_t small_body_bytes = 64'000;

  int64_t connections = 1024;
  int64_t body_bytes = 16'000'000;
  /// For an idle connection, for a request to arrive, and for a client to take what is written.
  double timeout_seconds = 60;
  double heartbeat_seconds = 10;
};

/// All calls come from the server's one thread, so none may take long.
class Handler {
 public:
  /// What nginx records for a client that left before the end.
  static constexpr int abandoned_status = 499;

  virtual ~Handler() = default;

  /// Before the body is read. With a response it never is.
  virtual std::optional<Response> answer_at_once(const Request& request) = 0;
  virtual void handle(const Request& request, std::string body, std::shared_ptr<Reply> reply) = 0;
  /// For a request that is malformed, late or past a limit.
  virtual Response refusal(const Request& request, int status, std::string_view message) = 0;
  /// Those that every response to this request gets.
  virtual Headers common_headers(const Request& request) = 0;

  virtual void note_finished(const Request& request, int status, double seconds) = 0;
  virtual void note_connections(int64_t open) = 0;
  /// A signal has come, and the last connection has ended since.
  virtual void note_stopped() = 0;
};

struct Address {
  /// In numbers.
  std::string ip;
  bool is_loopback = false;
};

/// Fails if `host` is neither an address nor a name for one. Of several, it prefers IPv4.
Address resolve(const std::string& host);

/// Serves on a thread of its own. At SIGTERM or SIGINT it stops listening, and finishes the requests that it
/// has taken. A second signal ends the process.
class Server {
 public:
  /// Fails if it cannot listen there. Port 0 takes a free one. The handler must outlive it.
  Server(const Address& address, uint16_t port, const Limits& limits, Handler& handler);
  /// Drops the connections that are left.
  ~Server();

  /// Such as http://127.0.0.1:8080
  const std::string& url() const;

 private:
  class Listener;
  std::unique_ptr<Listener> listener_;
};

}  // namespace ck::http
