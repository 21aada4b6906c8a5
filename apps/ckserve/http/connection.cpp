#include "http/connection.hpp"

#include <netinet/tcp.h>

#include <algorithm>
#include <cctype>
#include <sstream>
#include <tuple>
#include <utility>

#include <boost/asio/post.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/buffers_to_string.hpp>
#include <boost/beast/core/read_size.hpp>
#include <boost/beast/http/chunk_encode.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/write.hpp>
#include <fmt/format.h>

namespace ck::http {
namespace {

using namespace std::chrono_literals;

/// Bounds a chunk's header and the trailer too. Beast takes no field of 64 KiB.
constexpr size_t input_bytes = 65'000;
constexpr auto surplus_patience = 2s;
constexpr auto linger_patience = 5s;

Clock::duration seconds_of(double seconds) {
  return std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(seconds));
}

// Each is an improvement only, so a failure is no fault.
void tune(Socket& socket, double timeout_seconds) {
  const auto set = [&](int level, int option, int value) {
    setsockopt(socket.native_handle(), level, option, &value, sizeof value);
  };
  set(IPPROTO_TCP, TCP_NODELAY, 1);
  // Or else the system would take megabytes for a client that does not read, and hide that from us.
  constexpr int unsent_bytes = 16'384;
  set(IPPROTO_TCP, TCP_NOTSENT_LOWAT, unsent_bytes);
  // These find a machine that has gone while its answer is being made.
  constexpr double longest_idle = 7200;
  set(SOL_SOCKET, SO_KEEPALIVE, 1);
  set(IPPROTO_TCP, TCP_KEEPIDLE, static_cast<int>(std::clamp(timeout_seconds, 1.0, longest_idle)));
  set(IPPROTO_TCP, TCP_KEEPINTVL, 5);
  set(IPPROTO_TCP, TCP_KEEPCNT, 6);
}

}  // namespace

/// One body's part of `Shared::body_bytes`.
class Connection::BodyCount {
 public:
  explicit BodyCount(std::shared_ptr<std::atomic<int64_t>> all) : all_(std::move(all)) {}
  BodyCount(const BodyCount&) = delete;
  BodyCount& operator=(const BodyCount&) = delete;
  ~BodyCount() { set(0); }

  void set(int64_t bytes) { *all_ += bytes - std::exchange(own_, bytes); }
  int64_t of_others() const { return *all_ - own_; }

 private:
  std::shared_ptr<std::atomic<int64_t>> all_;
  int64_t own_ = 0;
};

Connection::Connection(Socket socket, Shared& shared, bool is_surplus)
    : socket_(std::move(socket)),
      shared_(shared),
      is_surplus_(is_surplus),
      timer_(socket_.get_executor(), Clock::time_point::max()),
      input_(input_bytes) {}

void Connection::start() {
  tune(socket_, shared_.limits.timeout_seconds);
  ErrorCode error;
  if (socket_.non_blocking(true, error)) return close();
  read_header();
}

void Connection::stop() { stop_reading({503, "the server is shutting down"}); }

void Connection::close() {
  if (std::exchange(state_, State::closed) == State::closed) return;
  if (reply_) finish_request(Handler::abandoned_status);
  ErrorCode ignored;
  std::ignore = socket_.close(ignored);
  timer_.cancel();
  shared_.on_closed(shared_from_this());
}

Clock::duration Connection::idle_time() const {
  return state_ == State::header ? Clock::now() - since_ : Clock::duration::zero();
}

void Connection::read_header() {
  state_ = State::header;
  since_ = Clock::now();
  set_deadline(is_surplus_ ? since_ + surplus_patience : time_for(0, since_));
  body_count_ = std::make_shared<BodyCount>(shared_.body_bytes);
  parser_.emplace();
  parser_->header_limit(Limits::header_bytes);
  parser_->body_limit(UINT64_MAX);  // check_body() has the limit.
  parse_header(0);
}

// Beast's own loop holds each piece that arrives to the limit, and would take any number of them.
void Connection::parse_header(size_t bytes_before) {
  using Problem = beast::http::error;
  ErrorCode problem;
  const size_t parsed = bytes_before + parser_->put(input_.data(), problem);
  input_.consume(parsed - bytes_before);
  if (parsed > Limits::header_bytes) problem = Problem::header_limit;
  if (problem != Problem::need_more) return on_header(problem);
  socket_.async_read_some(
      input_.prepare(beast::read_size(input_, input_bytes)),
      [this, self = shared_from_this(), parsed](const ErrorCode& error, size_t bytes) {
        if (state_ == State::closed) return;
        if (error)
          return on_header(error == asio::error::eof ? make_error_code(Problem::partial_message) : error);
        input_.commit(bytes);
        parse_header(parsed);
      });
}

void Connection::take_header() {
  since_ = Clock::now();
  const auto& message = parser_->get();
  request_ = {
      .method = message.method() == beast::http::verb::head ? "GET" : std::string(message.method_string()),
      .target = std::string(message.target())};
  for (const auto& field : message) {
    std::string name(field.name_string());
    for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    const auto [entry, is_new] = request_.headers.try_emplace(std::move(name));
    entry->second.append(is_new ? "" : ", ").append(field.value());
  }
}

void Connection::on_header(const ErrorCode& error) {
  take_header();
  if (error) return on_read_error(error);
  if (std::optional<Response> response = shared_.handler.answer_at_once(request_))
    return new_reply()->send(std::move(*response));
  if (const std::optional<Refusal> refusal = check_header()) return refuse(*refusal);

  state_ = State::body;
  const bool is_awaited = beast::iequals(request_.header("expect").value_or(""), "100-continue");
  if (!is_awaited || parser_->is_done() || parser_->get().version() < 11) return read_body();
  write("HTTP/1.1 100 Continue\r\n\r\n", [this] { read_body(); });
}

std::optional<Connection::Refusal> Connection::check_header() const {
  if (is_surplus_)
    return Refusal{503,
                   fmt::format("the server has its limit of {} connections", shared_.limits.connections)};
  if (!beast::iequals(request_.header("transfer-encoding").value_or("chunked"), "chunked"))
    return Refusal{400, "the only Transfer-Encoding that is read is chunked"};
  if (!beast::iequals(request_.header("content-encoding").value_or("identity"), "identity"))
    return Refusal{415, "a compressed body is not read"};
  return check_body(parser_->content_length().value_or(0));
}

std::optional<Connection::Refusal> Connection::check_body(uint64_t bytes) const {
  const int64_t most = shared_.limits.body_bytes;
  if (std::cmp_greater(bytes, most))
    return Refusal{413, fmt::format("the request's body is over the limit of {} bytes", most)};
  const auto size = static_cast<int64_t>(bytes);
  if (size > Limits::small_body_bytes && body_count_->of_others() + size > Limits::bodies_at_once * most)
    return Refusal{503, "the server holds too many large requests; try again"};
  return std::nullopt;
}

void Connection::read_body() {
  std::string& body = parser_->get().body();
  if (parser_->is_done()) {
    if (cut_short_) return refuse(*cut_short_);
    std::shared_ptr<Reply> reply = new_reply();
    watch_for_leaving();
    return shared_.handler.handle(request_, std::exchange(body, {}), std::move(reply));
  }
  // Beast reads only as much at a time as the buffer has room for.
  input_.reserve(input_bytes);
  set_deadline(time_for(body.size(), since_));
  beast::http::async_read_some(
      socket_, input_, *parser_,
      [self = shared_from_this()](const ErrorCode& error, size_t /*bytes*/) { self->on_body(error); });
}

void Connection::on_body(const ErrorCode& error) {
  if (state_ == State::closed) return;
  if (error) return on_read_error(error);
  const size_t bytes = parser_->get().body().size();
  if (const std::optional<Refusal> refusal = check_body(bytes)) return refuse(*refusal);
  body_count_->set(static_cast<int64_t>(bytes));
  read_body();
}

void Connection::on_read_error(const ErrorCode& error) {
  using Problem = beast::http::error;
  const bool is_about_http = error.category() == make_error_code(Problem::bad_method).category();
  if (!is_about_http || !parser_->got_some()) return close();
  if (cut_short_) return refuse(*cut_short_);
  if (error == Problem::header_limit || error == Problem::buffer_overflow) {
    request_.headers.clear();  // None of them is to be echoed.
    return refuse(
        {431, fmt::format("the request's header is over the limit of {} bytes", Limits::header_bytes)});
  }
  refuse({400, fmt::format("this is not valid HTTP: {}", error.message())});
}

// The read that is under way then ends, once it has taken what has arrived.
void Connection::stop_reading(Refusal refusal) {
  if (state_ != State::header && state_ != State::body) return;
  if (cut_short_) return close();
  cut_short_ = std::move(refusal);
  ErrorCode ignored;
  std::ignore = socket_.shutdown(Socket::shutdown_receive, ignored);
  set_deadline(Clock::now() + linger_patience);
}

std::shared_ptr<Reply> Connection::new_reply() {
  state_ = State::answer;
  set_deadline(Clock::time_point::max());
  const auto wake = [executor = socket_.get_executor(), weak = weak_from_this()] {
    asio::post(executor, [weak] {
      if (const std::shared_ptr<Connection> self = weak.lock()) self->write_reply();
    });
  };
  return reply_ = std::make_shared<Reply>(wake, std::move(body_count_));
}

void Connection::refuse(const Refusal& refusal) {
  cut_short_ = refusal;
  std::string().swap(parser_->get().body());
  new_reply()->send(shared_.handler.refusal(request_, refusal.status, refusal.message));
}

// What a client sends meanwhile is its next request. If that is too large to keep, this answer is the last.
void Connection::watch_for_leaving() {
  socket_.async_wait(Socket::wait_read,
                     [this, self = shared_from_this(), reply = std::weak_ptr(reply_)](ErrorCode error) {
                       if (error || reply_ == nullptr || reply.lock() != reply_) return;
                       if (input_.size() == input_bytes) {
                         input_.clear();
                         keeps_alive_ = false;
                       }
                       input_.commit(socket_.read_some(input_.prepare(input_bytes - input_.size()), error));
                       if (error && error != asio::error::would_block) return close();
                       watch_for_leaving();
                     });
}

std::string Connection::text_of_head(const Response& head, std::optional<size_t> body_bytes) {
  const bool is_old = parser_->is_header_done() && parser_->get().version() < 11;
  is_chunked_ = !body_bytes && !is_old;
  // With a Transfer-Encoding that Beast has not read, it is unknown where the next request begins.
  keeps_alive_ = keeps_alive_ && parser_->is_done() && parser_->keep_alive() && (body_bytes || is_chunked_) &&
                 !cut_short_ && !is_surplus_ && !shared_.is_stopping &&
                 parser_->chunked() == request_.headers.contains("transfer-encoding");
  status_ = head.status;

  beast::http::response<beast::http::string_body> message;
  message.result(head.status);
  message.version(is_old ? 10 : 11);
  for (const auto& [name, value] : head.headers) message.insert(name, value);
  for (const auto& [name, value] : shared_.handler.common_headers(request_)) message.insert(name, value);
  message.keep_alive(keeps_alive_);
  if (is_chunked_) message.chunked(true);
  if (body_bytes && message.result() != beast::http::status::no_content) message.content_length(*body_bytes);
  std::ostringstream text;
  text << message.base();
  return std::move(text).str();
}

void Connection::write_reply() {
  if (!reply_ || is_writing_) return;
  if (reply_->is_abandoned()) return close();
  Reply::Output output = reply_->take();
  std::string bytes;
  if (output.head)
    bytes = text_of_head(*output.head, output.streams ? std::nullopt : std::optional(output.bytes.size()));
  const bool has_body = parser_->get().method() != beast::http::verb::head;
  if (has_body && !is_chunked_) bytes += output.bytes;
  if (has_body && is_chunked_ && !output.bytes.empty())
    bytes += beast::buffers_to_string(beast::http::make_chunk(asio::buffer(output.bytes)));
  if (has_body && output.ended && is_chunked_)
    bytes += beast::buffers_to_string(beast::http::make_chunk_last());

  if (output.ended) return write(std::move(bytes), [this] { end_reply(); });
  if (bytes.empty()) return;
  write(std::move(bytes), [this] {
    set_deadline(Clock::now() + seconds_of(shared_.limits.heartbeat_seconds));
    write_reply();
  });
}

void Connection::write(std::string bytes, std::function<void()> then) {
  output_ = std::move(bytes);
  is_writing_ = true;
  // It is asked before each piece how large that may be.
  const auto next_piece = [this, start = Clock::now()](const ErrorCode& error, size_t written) -> size_t {
    if (error || state_ == State::closed) return 0;
    set_deadline(time_for(written, start));
    return output_.size();
  };
  asio::async_write(
      socket_, asio::buffer(output_), next_piece,
      [this, self = shared_from_this(), then = std::move(then)](const ErrorCode& error, size_t /*bytes*/) {
        is_writing_ = false;
        std::string().swap(output_);
        if (error || state_ == State::closed) return close();
        then();
      });
}

void Connection::finish_request(int status) {
  std::exchange(reply_, nullptr)->abandon();
  shared_.handler.note_finished(request_, status,
                                std::chrono::duration<double>(Clock::now() - since_).count());
}

void Connection::end_reply() {
  finish_request(status_);
  socket_.cancel();
  if (keeps_alive_ && !shared_.is_stopping) return read_header();
  ErrorCode error;
  if (parser_->is_done() && input_.size() == 0 && socket_.available(error) == 0) return close();
  state_ = State::linger;
  if (socket_.shutdown(Socket::shutdown_send, error)) return close();
  linger(time_for(0, Clock::now()));
}

// To close with bytes unread resets the connection, and a client that is still sending would lose the answer.
void Connection::linger(Clock::time_point end) {
  set_deadline(std::min(end, Clock::now() + linger_patience));
  input_.clear();
  socket_.async_read_some(input_.prepare(input_bytes),
                          [self = shared_from_this(), end](const ErrorCode& error, size_t /*bytes*/) {
                            if (error || self->state_ == State::closed) return self->close();
                            self->linger(end);
                          });
}

Clock::time_point Connection::time_for(size_t bytes, Clock::time_point start) const {
  const Clock::time_point earned =
      start + seconds_of(static_cast<double>(bytes) / Limits::least_bytes_a_second);
  return std::min(earned, Clock::now()) + seconds_of(shared_.limits.timeout_seconds);
}

void Connection::set_deadline(Clock::time_point deadline) {
  deadline_ = deadline;
  if (deadline_ < timer_.expiry()) wait_for_deadline();
}

void Connection::wait_for_deadline() {
  timer_.expires_at(deadline_);
  timer_.async_wait([self = shared_from_this()](const ErrorCode& error) {
    if (error || self->state_ == State::closed) return;
    if (Clock::now() >= self->deadline_) self->on_deadline();
    if (self->state_ != State::closed) self->wait_for_deadline();
  });
}

void Connection::on_deadline() {
  if (is_writing_ || state_ == State::linger) return close();
  if (state_ != State::answer) return stop_reading({408, "the request has taken too long to arrive"});
  set_deadline(Clock::now() + seconds_of(shared_.limits.heartbeat_seconds));
  reply_->beat();
}

}  // namespace ck::http
