#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>

#include "http/reply.hpp"
#include "http_api/exchange.hpp"

namespace ck::serve {

/// With the headers that go with its status.
http::Response to_http(http_api::Response response);

/// The client of one request, for any thread that comes to answer it.
struct Caller {
  std::shared_ptr<http::Reply> reply;
  /// Errors take the shape that this route's clients read.
  std::string target;
  std::chrono::steady_clock::time_point arrival = std::chrono::steady_clock::now();

  double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - arrival).count();
  }
  void send(http_api::Response response) const { reply->send(to_http(std::move(response))); }
  void refuse(int status, std::string_view message) const;

  /// Runs `action`, unless the client has left. If it throws, the client gets a 500.
  void serve(const std::function<void()>& action) const;
};

}  // namespace ck::serve
