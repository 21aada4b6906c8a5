#include "client.hpp"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cctype>
#include <cstring>
#include <sstream>
#include <utility>

namespace ck::test {

std::string Answer::text() const {
  if (status != 200) fail("status {}: {}", status, body);
  const auto text_in = [](const Json& part) {
    return std::string(part.at("choices").items().at(0).at("text").string());
  };
  if (body.starts_with('{')) return text_in(json());
  if (!body.ends_with("data: [DONE]\n\n")) fail("the stream is cut short");
  std::string whole;
  std::istringstream lines(body);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("data: {")) whole += text_in(Json::parse(line.substr(line.find('{')), "an event"));
  }
  return whole;
}

std::string get(std::string_view path, std::string_view headers) {
  return fmt::format("GET {} HTTP/1.1\r\n{}\r\n", path, headers);
}

std::string post(std::string_view path, std::string_view body, std::string_view headers) {
  return fmt::format("POST {} HTTP/1.1\r\n{}Content-Length: {}\r\n\r\n{}", path, headers, body.size(), body);
}

Client::Client(int port, bool is_narrow) : socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  const timeval patience{.tv_sec = 60};
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO})
    setsockopt(socket_, SOL_SOCKET, option, &patience, sizeof patience);
  if (const int least = 1; is_narrow) setsockopt(socket_, SOL_SOCKET, SO_RCVBUF, &least, sizeof least);
  const sockaddr_in address{
      .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  if (connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) return;
  close(socket_);
  fail("cannot connect");
}

Client::~Client() { close(socket_); }

void Client::send(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t sent = ::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent < 0) fail("cannot send: {}", std::strerror(errno));
    bytes.remove_prefix(sent);
  }
}

bool Client::receive() {
  std::array<char, 16384> piece{};
  const ssize_t count = recv(socket_, piece.data(), piece.size(), 0);
  if (count < 0 && errno != ECONNRESET) fail("cannot receive: {}", std::strerror(errno));
  if (count > 0) received_.append(piece.data(), count);
  return count > 0;
}

std::string Client::take(size_t count) {
  while (received_.size() < count) {
    if (!receive()) fail("the answer is cut short");
  }
  return std::exchange(received_, received_.substr(count)).substr(0, count);
}

std::optional<std::string> Client::take_line() {
  while (received_.find("\r\n") == std::string::npos) {
    if (!receive()) return std::nullopt;
  }
  std::string line = take(received_.find("\r\n"));
  take(2);
  return line;
}

Answer Client::read_head() {
  const std::optional<std::string> first = take_line();
  if (!first) return {};
  Answer answer{.status = std::stoi(first->substr(first->find(' ')))};
  for (std::string line; !(line = take_line().value()).empty();) {
    std::string name = line.substr(0, line.find(':'));
    for (char& letter : name) letter = static_cast<char>(std::tolower(letter));
    answer.headers[name] = line.substr(name.size() + 2);
  }
  return answer;
}

std::string Client::read_chunk() {
  std::string chunk = take(std::stoul(take_line().value(), nullptr, 16));
  take(2);
  return chunk;
}

Answer Client::read() {
  Answer answer = read_head();
  if (answer.headers.contains("content-length"))
    answer.body = take(std::stoul(answer.headers["content-length"]));
  if (!answer.headers.contains("transfer-encoding")) return answer;
  for (std::string chunk; !(chunk = read_chunk()).empty();) answer.body += chunk;
  return answer;
}

Answer Client::ask(std::string_view request) {
  send(request);
  return read();
}

std::string Client::read_rest() {
  while (receive()) {
  }
  return std::exchange(received_, {});
}

}  // namespace ck::test
