#include "mock_server.hpp"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <utility>

#include "support/error.hpp"

namespace ck::test {
namespace {

std::string between(const std::string& text, const std::string& before, const std::string& after) {
  const size_t found = text.find(before);
  if (found == std::string::npos) return {};
  const size_t start = found + before.size();
  return text.substr(start, text.find(after, start) - start);
}

}  // namespace

MockServer::MockServer(std::function<Reply(const Request&)> answer)
    : answer_(std::move(answer)), listener_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  if (bind(listener_, generic, size) != 0 || listen(listener_, 16) != 0 ||
      getsockname(listener_, generic, &size) != 0) {
    fail("cannot listen on a loopback port");
  }
  url_ = fmt::format("http://127.0.0.1:{}", ntohs(address.sin_port));
  thread_ = std::thread([this] {
    for (int connection = 0; (connection = accept(listener_, nullptr, nullptr)) >= 0; close(connection)) {
      serve(connection);
    }
  });
}

MockServer::~MockServer() {
  shutdown(listener_, SHUT_RDWR);
  thread_.join();
  close(listener_);
}

std::vector<Request> MockServer::take_requests() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(requests_, {});
}

void MockServer::serve(int connection) {
  std::string text;
  while (!text.ends_with("\r\n\r\n")) {
    std::array<char, 4096> buffer{};
    const ssize_t count = recv(connection, buffer.data(), buffer.size(), 0);
    if (count <= 0) return;
    text.append(buffer.data(), count);
  }
  const Request request{between(text, "", " "), between(text, " ", " "),
                        between(text, "\nAuthorization: ", "\r"), between(text, "\nRange: ", "\r")};
  {
    const std::scoped_lock lock(mutex_);
    requests_.push_back(request);
  }
  Reply reply = answer_(request);
  reply.headers.emplace("Content-Length", std::to_string(reply.body.size()));
  text = fmt::format("HTTP/1.1 {} Mock\r\nConnection: close\r\n", reply.status);
  for (const auto& [name, value] : reply.headers) text += fmt::format("{}: {}\r\n", name, value);
  text += "\r\n";
  if (request.method != "HEAD") text += reply.body.substr(0, reply.sent_bytes);
  send(connection, text.data(), text.size(), MSG_NOSIGNAL);
}

}  // namespace ck::test
