#pragma once

#include <chrono>
#include <functional>
#include <memory>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>

#include "http/server.hpp"

namespace ck::http {

namespace asio = boost::asio;
namespace beast = boost::beast;
using ErrorCode = boost::system::error_code;
using Socket = asio::basic_stream_socket<asio::ip::tcp, asio::io_context::executor_type>;
using Clock = std::chrono::steady_clock;
using Timer = asio::basic_waitable_timer<Clock, asio::wait_traits<Clock>, asio::io_context::executor_type>;

/// One client, and its requests in turn. Only the server's thread uses it.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  /// What the connections of a server have in common.
  struct Shared {
    Limits limits;
    Handler& handler;
    std::function<void(const std::shared_ptr<Connection>&)> on_closed;
    bool is_stopping = false;
    /// A body counts until the work on it has ended, which may be after its connection or the server.
    std::shared_ptr<std::atomic<int64_t>> body_bytes = std::make_shared<std::atomic<int64_t>>(0);
  };

  /// A surplus one is past the limit. It gets one answer that takes no work, or else a refusal.
  Connection(Socket socket, Shared& shared, bool is_surplus);

  void start();
  /// Closes it, unless a request has been taken and is still to be answered.
  void stop();
  void close();
  bool is_surplus() const { return is_surplus_; }
  /// For how long it has waited for a request's header. Zero if it does something else.
  Clock::duration idle_time() const;

 private:
  enum class State { header, body, answer, linger, closed };
  struct Refusal {
    int status;
    std::string message;
  };
  class BodyCount;

  void read_header();
  void parse_header(size_t bytes_before);
  void on_header(const ErrorCode& error);
  void take_header();
  std::optional<Refusal> check_header() const;
  std::optional<Refusal> check_body(uint64_t bytes) const;
  void read_body();
  void on_body(const ErrorCode& error);
  void on_read_error(const ErrorCode& error);
  void stop_reading(Refusal refusal);

  std::shared_ptr<Reply> new_reply();
  void refuse(const Refusal& refusal);
  void watch_for_leaving();
  void write_reply();
  std::string text_of_head(const Response& head, std::optional<size_t> body_bytes);
  void write(std::string bytes, std::function<void()> then);
  void finish_request(int status);
  void end_reply();
  void linger(Clock::time_point end);

  /// The deadline of a transfer that has just come to `bytes`. No speed before makes up for a stall.
  Clock::time_point time_for(size_t bytes, Clock::time_point start) const;
  void set_deadline(Clock::time_point deadline);
  void wait_for_deadline();
  void on_deadline();

  Socket socket_;
  Shared& shared_;
  bool is_surplus_;
  State state_ = State::header;
  /// When it began to wait for the header, and then when that came.
  Clock::time_point since_;
  Clock::time_point deadline_ = Clock::time_point::max();
  /// It may be set for an earlier time, so that putting the deadline off costs nothing.
  Timer timer_;

  beast::flat_buffer input_;
  std::optional<beast::http::request_parser<beast::http::string_body>> parser_;
  Request request_;
  std::shared_ptr<BodyCount> body_count_;
  /// Why no more is read.
  std::optional<Refusal> cut_short_;

  std::shared_ptr<Reply> reply_;
  int status_ = 0;
  bool keeps_alive_ = true;
  bool is_chunked_ = false;
  bool is_writing_ = false;
  std::string output_;
};

}  // namespace ck::http
