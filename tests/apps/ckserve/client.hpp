// An HTTP client that can also do what no library would: stall, leave, and send anything.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "support/json.hpp"

namespace ck::test {

struct Answer {
  /// 0 if the connection ended before a whole header.
  int status = 0;
  /// By their names in lower case.
  std::map<std::string, std::string> headers;
  std::string body;

  Json json() const { return Json::parse(body, "the answer"); }
  /// Of a completion's first choice, whole or streamed.
  std::string text() const;
};

/// `headers` is whole lines.
std::string get(std::string_view path, std::string_view headers = "Host: localhost\r\n");
std::string post(std::string_view path, std::string_view body,
                 std::string_view headers = "Host: localhost\r\n");

/// A connection to a port of 127.0.0.1. A call that has waited for a minute fails.
class Client {
 public:
  /// A narrow one has the least room for bytes that it has not read.
  explicit Client(int port, bool is_narrow = false);
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client();

  void send(std::string_view bytes) const;
  Answer read_head();
  /// Empty for the last one.
  std::string read_chunk();
  Answer read();
  Answer ask(std::string_view request);
  /// All that comes until the server closes it.
  std::string read_rest();

 private:
  bool receive();
  std::string take(size_t count);
  std::optional<std::string> take_line();

  int socket_;
  std::string received_;
};

}  // namespace ck::test
