// The routes of docs/http-api.md. Nothing here knows of sockets.
#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <variant>

#include "http_api/exchange.hpp"
#include "http_api/served_model.hpp"

namespace ck::http_api {

using Outcome = std::variant<Response, std::unique_ptr<Exchange>, std::unique_ptr<EncoderExchange>>;

/// `target` is as it was sent, with its escapes and its query. Bad input gives a response, and so does an
/// unknown path. Any thread may call it, and it may take a while: it renders, tokenises and compiles schemas.
/// The models must outlive the outcome.
Outcome route(std::string_view method, std::string_view target, std::string_view body,
              std::span<const ServedModel> models);

/// A refusal of the server's own, such as 401, 403, 413, 429 or 503, in the shape that the route's clients
/// read.
Response error_response(std::string_view target, int status, std::string_view message);

/// For metrics and logs: the route's own fixed path, such as "/v1/chat/completions", or empty if there is
/// none.
std::string_view route_name(std::string_view target);

}  // namespace ck::http_api
