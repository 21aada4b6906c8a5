#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace httplib {
class Server;
}

namespace ck::test {

struct Request {
  std::string method;
  /// As it was sent, with its query.
  std::string path;
  /// Empty if absent, as is `range`.
  std::string authorization;
  std::string range;
};

struct Reply {
  int status = 200;
  std::map<std::string, std::string> headers;
  std::string body;
  /// The connection closes after this much of the body.
  size_t sent_bytes = std::string::npos;
  bool states_length = true;
};

/// An HTTP server on a free loopback port. `answer` is called for one request at a time.
class MockServer {
 public:
  explicit MockServer(std::function<Reply(const Request&)> answer);
  MockServer(const MockServer&) = delete;
  MockServer& operator=(const MockServer&) = delete;
  ~MockServer();

  const std::string& url() const { return url_; }
  /// The requests since the last call.
  std::vector<Request> take_requests();

 private:
  std::unique_ptr<httplib::Server> server_;
  std::string url_;
  std::mutex mutex_;
  std::vector<Request> requests_;
  std::thread thread_;
};

}  // namespace ck::test
