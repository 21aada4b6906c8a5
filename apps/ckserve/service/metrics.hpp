// What /metrics tells.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <utility>

namespace ck::serve {

struct Histogram {
  static constexpr std::array bounds{0.01, 0.025, 0.05, 0.1,  0.25, 0.5,   1.0,
                                     2.5,  5.0,   10.0, 25.0, 60.0, 150.0, 600.0};

  void add(double seconds);

  /// Of the values up to each bound.
  std::array<int64_t, bounds.size()> counts{};
  int64_t count = 0;
  double sum = 0;
};

/// A sequence is one answer, of which a request may ask for several, or else one request to an encoder.
struct ModelMetrics {
  int64_t running = 0;
  int64_t waiting = 0;
  int64_t finished = 0;
  int64_t cancelled = 0;
  int64_t failed = 0;
  int64_t set_aside = 0;

  int64_t prompt_tokens = 0;
  int64_t cached_tokens = 0;
  int64_t generated_tokens = 0;
  int64_t drafted_tokens = 0;
  int64_t accepted_tokens = 0;
  int64_t rows = 0;
  int64_t steps = 0;
  double step_seconds = 0;

  Histogram first_token;
  Histogram duration;
};

struct HttpMetrics {
  int64_t connections = 0;
  /// By route and status.
  std::map<std::pair<std::string, int>, int64_t> responses;
};

inline constexpr const char* prometheus_type = "text/plain; version=0.0.4; charset=utf-8";

/// `models` has the name of each.
std::string prometheus_text(const HttpMetrics& server,
                            std::span<const std::pair<std::string, ModelMetrics>> models);

}  // namespace ck::serve
