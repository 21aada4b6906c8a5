#include "mock_server.hpp"

#include <utility>

#include <httplib.h>

#include "support/error.hpp"

namespace ck::test {
namespace {

void send_reply(Reply reply, httplib::Response& response) {
  const std::string type = reply.headers.contains("Content-Type")
                               ? reply.headers.extract("Content-Type").mapped()
                               : "application/octet-stream";
  response.status = reply.status;
  for (const auto& [name, value] : reply.headers) response.set_header(name, value);
  if (reply.body.empty()) return;
  // A provider that returns false has the connection closed.
  const auto send = [sent = reply.body.substr(0, reply.sent_bytes),
                     size = reply.body.size()](httplib::DataSink& sink) {
    return (sent.empty() || sink.write(sent.data(), sent.size())) && sent.size() == size;
  };
  if (reply.states_length) {
    response.set_content_provider(reply.body.size(), type,
                                  [=](size_t, size_t, httplib::DataSink& sink) { return send(sink); });
    return;
  }
  response.set_chunked_content_provider(type, [=](size_t, httplib::DataSink& sink) {
    if (!send(sink)) return false;
    sink.done();
    return true;
  });
}

}  // namespace

MockServer::MockServer(std::function<Reply(const Request&)> answer)
    : server_(std::make_unique<httplib::Server>()) {
  server_->set_tcp_nodelay(true);
  server_->Get(".*",
               [this, answer = std::move(answer)](const httplib::Request& sent, httplib::Response& response) {
                 // Otherwise the library would cut each reply to the range, and the tests need servers that
                 // do not.
                 const_cast<httplib::Request&>(sent).ranges.clear();
                 const std::scoped_lock lock(mutex_);
                 requests_.push_back({sent.method, sent.target, sent.get_header_value("Authorization"),
                                      sent.get_header_value("Range")});
                 send_reply(answer(requests_.back()), response);
               });
  const int port = server_->bind_to_any_port("127.0.0.1");
  if (port < 0) fail("cannot listen on a loopback port");
  url_ = fmt::format("http://127.0.0.1:{}", port);
  thread_ = std::thread([this] { server_->listen_after_bind(); });
  // Until then, stop() would do nothing.
  while (!server_->is_running()) std::this_thread::yield();
}

MockServer::~MockServer() {
  server_->stop();
  thread_.join();
}

std::vector<Request> MockServer::take_requests() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(requests_, {});
}

}  // namespace ck::test
