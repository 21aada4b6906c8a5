#pragma once

#include <string>

#include "http_api/wire.hpp"
#include "support/error.hpp"

namespace ck::http_api {

/// Whose shape an error has.
enum class Dialect { openai, anthropic };

/// An error as the client is to see it.
class Failure : public Error {
 public:
  /// The message then begins with `at`, the place in the client's request, if there is one.
  Failure(int http_status, std::string_view cause, std::string at = {}, std::string_view error_code = {});
  /// Any error that reading a request gives is the client's.
  static Failure of_request(const Error& error);

  json::object body(Dialect dialect) const;
  Response response(Dialect dialect) const { return json_response(body(dialect), status); }

  int status;
  std::string param;
  std::string_view code;
};

}  // namespace ck::http_api
