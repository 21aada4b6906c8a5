#include "http_api/routes.hpp"

#include <algorithm>
#include <array>
#include <memory>
#include <string>

#include <boost/json/serialize.hpp>
#include <curl/curl.h>

#include "http_api/failure.hpp"
#include "http_api/handlers.hpp"
#include "support/text_file.hpp"
#include "support/valid_text.hpp"

namespace ck::http_api {
namespace {

struct Route {
  std::string_view method;
  std::string_view path;
  Outcome (*handle)(const Call&);
};

constexpr std::string_view one_model_path = "/v1/models/NAME";

constexpr auto routes = std::to_array<Route>({
    {"POST", "/v1/chat/completions", chat_completions},
    {"POST", "/v1/completions", completions},
    {"POST", "/v1/responses", responses},
    {"POST", "/v1/responses/input_tokens", count_input_tokens},
    {"POST", "/v1/messages", messages},
    {"POST", "/v1/messages/count_tokens", count_message_tokens},
    {"POST", "/v1/embeddings", embeddings},
    {"POST", "/v1/rerank", rerank},
    {"POST", "/v2/rerank", rerank},
    {"POST", "/classify", classify},
    {"GET", "/v1/models", list_models},
    {"GET", one_model_path, describe_model},
    {"POST", "/tokenize", tokenize},
    {"POST", "/detokenize", detokenize},
    {"GET", "/tokenizer_info", tokenizer_info},
});

// Clients differ in whether a base URL ends in /v1, so each path works with it and without.
std::string_view bare_path(std::string_view target) {
  std::string_view path = target.substr(0, target.find('?'));
  while (path.starts_with("/v1/")) path.remove_prefix(3);
  if (path.ends_with('/')) path.remove_suffix(1);
  return path;
}

constexpr std::string_view models_prefix = "/models/";

const Route* route_for(std::string_view target) {
  std::string_view path = bare_path(target);
  if (path.starts_with(models_prefix)) path = bare_path(one_model_path);
  const auto found =
      std::ranges::find(routes, path, [](const Route& known) { return bare_path(known.path); });
  return found == routes.end() ? nullptr : &*found;
}

Dialect dialect_for(std::string_view target) {
  return bare_path(target).starts_with("/messages") ? Dialect::anthropic : Dialect::openai;
}

std::string unescaped(std::string_view escaped) {
  int size = 0;
  const std::unique_ptr<char, decltype(&curl_free)> bytes(
      curl_easy_unescape(nullptr, std::string(escaped).c_str(), 0, &size), curl_free);
  if (!bytes) throw std::bad_alloc();
  return {bytes.get(), static_cast<size_t>(size)};
}

std::string_view escaped_model_name(std::string_view target) {
  if (const std::string_view path = bare_path(target); path.starts_with(models_prefix))
    return path.substr(models_prefix.size());
  for (size_t at = target.find('?'); at != std::string_view::npos; at = target.find('&')) {
    target.remove_prefix(at + 1);
    if (target.starts_with("model=")) return target.substr(0, target.find('&')).substr(target.find('=') + 1);
  }
  return {};
}

Json body_of(std::string_view method, std::string_view target, std::string_view body) {
  if (method == "POST") return Json::parse(without_byte_order_mark(body), "the request");
  const json::object named{{"model", as_valid_text(unescaped(escaped_model_name(target)))}};
  return Json::parse(json::serialize(named), "the request");
}

}  // namespace

Outcome route(std::string_view method, std::string_view target, std::string_view body,
              std::span<const ServedModel> models) {
  const std::string_view path = target.substr(0, target.find('?'));
  const Route* found = route_for(target);
  if (found == nullptr) return error_response(target, 404, fmt::format("there is no route {:.200}", path));
  if (method != found->method) {
    Response refusal = error_response(target, 405, fmt::format("{:.200} takes only {}", path, found->method));
    refusal.allow = found->method;
    return refusal;
  }
  try {
    return found->handle({body_of(method, target, body), models});
  } catch (const Error& error) {
    return Failure::of_request(error).response(dialect_for(target));
  }
}

Response error_response(std::string_view target, int status, std::string_view message) {
  return Failure(status, message, {}, status == 401 ? "invalid_api_key" : "").response(dialect_for(target));
}

std::string_view route_name(std::string_view target) {
  const Route* found = route_for(target);
  return found != nullptr ? found->path : "";
}

}  // namespace ck::http_api
