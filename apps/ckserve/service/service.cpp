#include "service/service.hpp"

#include <cstdlib>
#include <variant>

#include "http_api/routes.hpp"
#include "page/page.hpp"
#include "service/encoder_lane.hpp"
#include "service/text_lane.hpp"

namespace ck::serve {
namespace {

constexpr std::string_view page_path = "/";
constexpr std::string_view health_path = "/health";
constexpr std::string_view metrics_path = "/metrics";

bool is_own_path(std::string_view path) {
  return path == page_path || path == health_path || path == metrics_path;
}

http::Response page_response() {
  return {.headers = {{"Content-Type", "text/html; charset=utf-8"},
                      {"Content-Security-Policy", std::string(page::content_security_policy())}},
          .body = std::string(page::html())};
}

// A browser sends no key with it.
http::Response preflight_response(const http::Request& request) {
  return {.status = 204,
          .headers = {{"Access-Control-Allow-Methods", "GET, HEAD, POST"},
                      {"Access-Control-Allow-Headers",
                       std::string(request.header("access-control-request-headers").value_or("*"))},
                      {"Access-Control-Max-Age", "600"}}};
}

}  // namespace

Service::Service(const ServeOptions& options) : options_(options) {
  if (options.logs_requests) log_.emplace(cli::report);
}

const Models& Service::load() {
  models_.emplace(options_, quick_tasks_);
  is_ready_ = true;
  return *models_;
}

http::Response Service::refusal(const http::Request& request, int status, std::string_view message) {
  return to_http(http_api::error_response(request.target, status, message));
}

std::optional<http::Response> Service::answer_at_once(const http::Request& request) {
  const Access& access = options_.access;
  if (!access.accepts_host(request))
    return refusal(request, 403, "the Host header does not name this server; see ckserve's --allow-host");
  if (!access.accepts_origin(request))
    return refusal(request, 403,
                   "pages of this Origin may not call this server; see ckserve's --allow-origin");
  if (request.method == "OPTIONS" && request.header("origin") &&
      request.header("access-control-request-method"))
    return preflight_response(request);

  const std::string_view path = request.path();
  if (path != health_path && !access.accepts_key(request)) {
    if (path != page_path || request.method != "GET")
      return refusal(
          request, 401,
          "the API key is missing or wrong; send it as Authorization: Bearer KEY, or as x-api-key");
    // A browser cannot send a key before it has the page, which holds no secret and asks for one.
    http::Response response = page_response();
    response.status = 401;
    response.headers.emplace_back("WWW-Authenticate", "Bearer");
    return response;
  }
  if (is_own_path(path) && request.method != "GET") {
    http::Response response = refusal(request, 405, "this route takes only GET");
    response.headers.emplace_back("Allow", "GET, HEAD");
    return response;
  }
  if (path == page_path) return page_response();
  if (path == metrics_path) return metrics_response();
  if (!is_ready_) return refusal(request, 503, "the models are loading");
  if (path == health_path) return to_http({.body = R"({"status":"ok"})"});
  return std::nullopt;
}

http::Response Service::metrics_response() const {
  std::vector<std::pair<std::string, ModelMetrics>> models;
  for (size_t i = 0; is_ready_ && i < models_->lanes().size(); ++i)
    models.emplace_back(models_->served()[i].name, models_->lanes()[i]->metrics());
  return {.headers = {{"Content-Type", prometheus_type}}, .body = prometheus_text(metrics_, models)};
}

void Service::handle(const http::Request& request, std::string body, std::shared_ptr<http::Reply> reply) {
  Caller caller{std::move(reply), request.target};
  TaskPool& readers = std::ssize(body) > http::Limits::small_body_bytes ? large_bodies_ : quick_tasks_;
  // Only clients that send and leave can bring it to that.
  if (readers.waiting() >= options_.limits.connections)
    return caller.refuse(503, "the server is busy; try again");
  readers.post([this, caller = std::move(caller), method = request.method, body = std::move(body)] {
    caller.serve([&] { read(caller, method, body); });
  });
}

void Service::read(const Caller& caller, std::string_view method, std::string_view body) {
  std::visit([&](auto outcome) { start(caller, std::move(outcome)); },
             http_api::route(method, caller.target, body, models_->served()));
}

std::vector<Lane::Place> Service::places_for(const Caller& caller, size_t model, int64_t sequences) {
  std::vector<Lane::Place> places = models_->lanes()[model]->reserve(sequences);
  if (places.empty())
    caller.refuse(429, fmt::format("the model's queue of {} is full; try again", options_.queue));
  return places;
}

void Service::start(const Caller& caller, http_api::Response response) { caller.send(std::move(response)); }

void Service::start(const Caller& caller, std::unique_ptr<http_api::Exchange> exchange) {
  const auto call = std::make_shared<TextCall>();
  call->caller = caller;
  call->submissions = exchange->take_submissions();
  call->places = places_for(caller, exchange->model(), std::ssize(call->submissions));
  if (call->places.empty()) return;
  auto& lane = dynamic_cast<TextLane&>(*models_->lanes()[exchange->model()]);
  call->exchange = std::move(exchange);
  stepper_.post([&lane, call] { lane.take(call); });
}

void Service::start(const Caller& caller, std::unique_ptr<http_api::EncoderExchange> exchange) {
  std::vector<Lane::Place> places = places_for(caller, exchange->model, 1);
  if (places.empty()) return;
  auto& lane = dynamic_cast<EncoderLane&>(*models_->lanes()[exchange->model]);
  const auto call =
      std::make_shared<EncoderCall>(EncoderCall{caller, std::move(places.front()), std::move(exchange)});
  stepper_.post([&lane, call] { lane.take(call); });
}

http::Headers Service::common_headers(const http::Request& request) {
  http::Headers headers{{"Cache-Control", "no-store"}, {"X-Content-Type-Options", "nosniff"}};
  if (request.header("origin") && options_.access.accepts_host(request) &&
      options_.access.accepts_origin(request)) {
    headers.emplace_back("Access-Control-Allow-Origin", *request.header("origin"));
    headers.emplace_back("Access-Control-Expose-Headers", "Retry-After");
    headers.emplace_back("Vary", "Origin");
  }
  return headers;
}

// Nothing that a client has written goes into a label or the log: it may hold a key or a prompt.
void Service::note_finished(const http::Request& request, int status, double seconds) {
  std::string_view route =
      is_own_path(request.path()) ? request.path() : http_api::route_name(request.target);
  if (route.empty()) route = "other";
  ++metrics_.responses[{std::string(route), status}];
  if (log_) log_->add(fmt::format("{} {} {:.3f} s\n", route, status, seconds));
}

void Service::note_stopped() {
  // Loading cannot be broken off, and leaves nothing to finish.
  if (!is_ready_) std::_Exit(cli::success);
  stepper_.stop();
}

}  // namespace ck::serve
