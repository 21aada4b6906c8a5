#include "http/server.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <csignal>
#include <set>
#include <thread>
#include <utility>

#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>

#include "http/connection.hpp"
#include "support/error.hpp"

namespace ck::http {
namespace {

using Endpoint = asio::ip::tcp::endpoint;

/// So many connections past the limit are told of it. Any more are closed.
constexpr int64_t most_surplus = 64;

std::string authority_of(const Endpoint& endpoint) {
  const std::string ip = endpoint.address().to_string();
  return fmt::format("{}:{}", endpoint.address().is_v6() ? "[" + ip + "]" : ip, endpoint.port());
}

// The usual soft limit of 1,024 descriptors is there for select(), which nothing here calls.
void allow_all_descriptors() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

Address resolve(const std::string& host) {
  asio::io_context context;
  ErrorCode error;
  const bool has_brackets = host.starts_with('[') && host.ends_with(']');
  const auto found =
      asio::ip::tcp::resolver(context).resolve(has_brackets ? host.substr(1, host.size() - 2) : host, "0",
                                               asio::ip::tcp::resolver::numeric_service, error);
  if (error) fail("{}: it is no address, and names none: {}", host, error.message());
  asio::ip::address best = found.begin()->endpoint().address();
  for (const auto& entry : found) {
    if (!best.is_v4() && entry.endpoint().address().is_v4()) best = entry.endpoint().address();
  }
  return {best.to_string(), best.is_loopback()};
}

class Server::Listener {
 public:
  Listener(const Endpoint& endpoint, const Limits& limits, Handler& handler)
      : shared_{limits, handler, [this](const std::shared_ptr<Connection>& closed) { forget(closed); }} {
    try {
      acceptor_ = Acceptor(context_.get_executor(), endpoint);
    } catch (const boost::system::system_error& error) {
      fail("cannot listen on {}: {}", authority_of(endpoint), error.code().message());
    }
    url = "http://" + authority_of(acceptor_.local_endpoint());
    allow_all_descriptors();
    accept();
    wait_for_signal();
    thread_ = std::thread([this] { run(); });
  }
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;

  ~Listener() {
    context_.stop();
    thread_.join();
  }

  std::string url;

 private:
  using Acceptor = asio::basic_socket_acceptor<asio::ip::tcp, asio::io_context::executor_type>;

  // What one connection's handler throws, as for lack of memory, must not end the others.
  void run() {
    while (!context_.stopped()) {
      try {
        context_.run();
      } catch (const std::exception& error) {
        warn("a connection has failed: {}", error.what());
      }
    }
    for (const std::shared_ptr<Connection>& connection : std::set(open_)) connection->close();
  }

  void accept() {
    acceptor_.async_accept([this](const ErrorCode& error, Socket socket) {
      if (shared_.is_stopping) return;
      if (!error) {
        accept();
        return admit(std::move(socket));
      }
      // Such as for lack of descriptors, which trying again at once would not mend.
      pause_.expires_after(std::chrono::milliseconds(50));
      pause_.async_wait([this](const ErrorCode& /*error*/) { accept(); });
    });
  }

  bool is_full() const { return std::ssize(open_) - surplus_ >= shared_.limits.connections; }

  // One that has only just come may have its request on the way.
  void close_longest_idle() {
    const std::shared_ptr<Connection> idlest = *std::ranges::max_element(open_, {}, &Connection::idle_time);
    if (idlest->idle_time() > std::chrono::seconds(1)) idlest->close();
  }

  void admit(Socket socket) {
    if (is_full()) close_longest_idle();
    if (is_full() && surplus_ == most_surplus) return;
    const auto connection = std::make_shared<Connection>(std::move(socket), shared_, is_full());
    open_.insert(connection);
    surplus_ += connection->is_surplus() ? 1 : 0;
    shared_.handler.note_connections(std::ssize(open_));
    connection->start();
  }

  void forget(const std::shared_ptr<Connection>& closed) {
    surplus_ -= closed->is_surplus() ? 1 : 0;
    open_.erase(closed);
    shared_.handler.note_connections(std::ssize(open_));
    end_if_done();
  }

  void wait_for_signal() {
    signals_.async_wait([this](const ErrorCode& error, int number) {
      if (error) return;
      if (std::exchange(shared_.is_stopping, true)) {
        signals_.clear();
        std::raise(number);
      }
      wait_for_signal();
      acceptor_.close();
      if (open_.empty()) return end_if_done();
      for (const std::shared_ptr<Connection>& connection : std::set(open_)) connection->stop();
    });
  }

  void end_if_done() {
    if (shared_.is_stopping && open_.empty()) shared_.handler.note_stopped();
  }

  asio::io_context context_{1};
  Connection::Shared shared_;
  Acceptor acceptor_{context_.get_executor()};
  Timer pause_{context_.get_executor()};
  asio::signal_set signals_{context_, SIGINT, SIGTERM};
  std::set<std::shared_ptr<Connection>> open_;
  int64_t surplus_ = 0;
  std::thread thread_;
};

Server::Server(const Address& address, uint16_t port, const Limits& limits, Handler& handler)
    : listener_(
          std::make_unique<Listener>(Endpoint(asio::ip::make_address(address.ip), port), limits, handler)) {}
Server::~Server() = default;

const std::string& Server::url() const { return listener_->url; }

}  // namespace ck::http
