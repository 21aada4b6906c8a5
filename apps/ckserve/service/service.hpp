#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include "http/server.hpp"
#include "service/caller.hpp"
#include "service/models.hpp"
#include "service/request_log.hpp"
#include "service/stepper.hpp"

namespace ck::serve {

/// Takes each request past the guards, to a thread that reads it, and on to its model.
class Service final : public http::Handler {
 public:
  /// The options must outlive it.
  explicit Service(const ServeOptions& options);

  /// Until it has returned, requests get 503.
  const Models& load();
  /// Runs the models on this thread, until the server has stopped.
  void run() { stepper_.run(models_->lanes()); }

  std::optional<http::Response> answer_at_once(const http::Request& request) override;
  void handle(const http::Request& request, std::string body, std::shared_ptr<http::Reply> reply) override;
  http::Response refusal(const http::Request& request, int status, std::string_view message) override;
  http::Headers common_headers(const http::Request& request) override;
  void note_finished(const http::Request& request, int status, double seconds) override;
  void note_connections(int64_t open) override { metrics_.connections = open; }
  void note_stopped() override;

 private:
  http::Response metrics_response() const;
  void read(const Caller& caller, std::string_view method, std::string_view body);
  /// None if the model's queue is full, which the caller has then been told.
  std::vector<Lane::Place> places_for(const Caller& caller, size_t model, int64_t sequences);
  void start(const Caller& caller, http_api::Response response);
  void start(const Caller& caller, std::unique_ptr<http_api::Exchange> exchange);
  void start(const Caller& caller, std::unique_ptr<http_api::EncoderExchange> exchange);

  const ServeOptions& options_;
  std::optional<Models> models_;
  std::atomic<bool> is_ready_ = false;
  /// Only the server's thread uses it.
  HttpMetrics metrics_;
  std::optional<RequestLog> log_;
  Stepper stepper_;
  /// The tasks of these use all of the above. Large bodies take turns, so that they hold up no small one and
  /// only one at a time is in memory as a document.
  TaskPool quick_tasks_{4, 0};
  TaskPool large_bodies_{1, 5};
};

}  // namespace ck::serve
