#include "service/caller.hpp"

#include "http_api/routes.hpp"

namespace ck::serve {

http::Response to_http(http_api::Response response) {
  http::Headers headers{{"Content-Type", "application/json"}};
  if (!response.allow.empty()) headers.emplace_back("Allow", response.allow);
  if (response.status == 401) headers.emplace_back("WWW-Authenticate", "Bearer");
  if (response.status == 429 || response.status == 503) headers.emplace_back("Retry-After", "1");
  return {response.status, std::move(headers), std::move(response.body)};
}

void Caller::refuse(int status, std::string_view message) const {
  send(http_api::error_response(target, status, message));
}

void Caller::serve(const std::function<void()>& action) const {
  try {
    if (!reply->is_abandoned()) action();
  } catch (const std::exception& error) {
    refuse(500, error.what());
  }
}

}  // namespace ck::serve
