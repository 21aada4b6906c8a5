#include "http_api/failure.hpp"

#include <utility>

#include "support/json_error.hpp"
#include "support/valid_text.hpp"

namespace ck::http_api {
namespace {

std::string_view type_of(int status, Dialect dialect) {
  const bool anthropic = dialect == Dialect::anthropic;
  if (status == 401) return "authentication_error";
  if (status == 403) return "permission_error";
  if (status == 429) return "rate_limit_error";
  if (anthropic && status == 404) return "not_found_error";
  if (anthropic && status == 503) return "overloaded_error";
  if (status >= 500) return anthropic ? "api_error" : "server_error";
  return "invalid_request_error";
}

json::value text_or_null(std::string_view text) {
  if (text.empty()) return nullptr;
  return json::string(as_valid_text(text));
}

}  // namespace

Failure::Failure(int http_status, std::string_view cause, std::string at, std::string_view error_code)
    : Error(at.empty() ? std::string(cause) : fmt::format("{}: {}", at, cause)),
      status(http_status),
      param(std::move(at)),
      code(error_code) {}

Failure Failure::of_request(const Error& error) {
  if (const auto* failure = dynamic_cast<const Failure*>(&error)) return *failure;
  if (const auto* placed = dynamic_cast<const JsonError*>(&error)) return {400, placed->cause, placed->place};
  return {400, error.what()};
}

json::object Failure::body(Dialect dialect) const {
  // It may quote a part of a value, or of a path, that is not whole characters.
  json::object error{{"message", as_valid_text(what())}, {"type", type_of(status, dialect)}};
  if (dialect == Dialect::anthropic) return {{"type", "error"}, {"error", std::move(error)}};
  error["param"] = text_or_null(param);
  error["code"] = text_or_null(code);
  return {{"error", std::move(error)}};
}

}  // namespace ck::http_api
