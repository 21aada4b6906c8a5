#include "service/metrics.hpp"

#include <string_view>

#include <fmt/format.h>

namespace ck::serve {
namespace {

using NamedMetrics = std::span<const std::pair<std::string, ModelMetrics>>;

std::string label(std::string_view name, std::string_view value) {
  std::string text = fmt::format("{}=\"", name);
  for (const char letter : value) {
    if (letter == '\\' || letter == '"' || letter == '\n') text += '\\';
    text += letter == '\n' ? 'n' : letter;
  }
  return text + '"';
}

std::string heading(std::string_view name, std::string_view type, std::string_view help) {
  return fmt::format("# HELP ckserve_{0} {2}\n# TYPE ckserve_{0} {1}\n", name, type, help);
}

template <class Number>
std::string numbers(NamedMetrics models, std::string_view name, Number ModelMetrics::* member,
                    std::string_view help) {
  std::string text = heading(name, name.ends_with("_total") ? "counter" : "gauge", help);
  for (const auto& [model, metrics] : models)
    text += fmt::format("ckserve_{}{{{}}} {}\n", name, label("model", model), metrics.*member);
  return text;
}

std::string histograms(NamedMetrics models, std::string_view name, Histogram ModelMetrics::* member,
                       std::string_view help) {
  std::string text = heading(name, "histogram", help);
  for (const auto& [model, metrics] : models) {
    const Histogram& histogram = metrics.*member;
    const std::string labels = label("model", model);
    for (size_t i = 0; i < Histogram::bounds.size(); ++i)
      text += fmt::format("ckserve_{}_bucket{{{},le=\"{}\"}} {}\n", name, labels, Histogram::bounds[i],
                          histogram.counts[i]);
    text += fmt::format("ckserve_{}_bucket{{{},le=\"+Inf\"}} {}\n", name, labels, histogram.count);
    text += fmt::format("ckserve_{}_sum{{{}}} {}\n", name, labels, histogram.sum);
    text += fmt::format("ckserve_{}_count{{{}}} {}\n", name, labels, histogram.count);
  }
  return text;
}

}  // namespace

void Histogram::add(double seconds) {
  for (size_t i = 0; i < bounds.size(); ++i) counts[i] += seconds <= bounds[i] ? 1 : 0;
  ++count;
  sum += seconds;
}

std::string prometheus_text(const HttpMetrics& server, NamedMetrics models) {
  std::string text = heading("connections", "gauge", "Open connections.");
  text += fmt::format("ckserve_connections {}\n", server.connections);
  text += heading("responses_total", "counter", "Responses. Status 499 means that the client left.");
  for (const auto& [kind, count] : server.responses)
    text += fmt::format("ckserve_responses_total{{{},status=\"{}\"}} {}\n", label("route", kind.first),
                        kind.second, count);

  using M = ModelMetrics;
  text += numbers(models, "sequences_running", &M::running, "Sequences that take part in the steps.");
  text += numbers(models, "sequences_waiting", &M::waiting, "Sequences that wait for a place.");
  text += numbers(models, "sequences_finished_total", &M::finished, "Sequences that came to their end.");
  text += numbers(models, "sequences_cancelled_total", &M::cancelled, "Sequences that nobody waited for.");
  text += numbers(models, "sequences_failed_total", &M::failed, "Sequences that ended with an error.");
  text +=
      numbers(models, "sequences_set_aside_total", &M::set_aside, "Times that one gave way in a full cache.");
  text += numbers(models, "prompt_tokens_total", &M::prompt_tokens, "Tokens of finished sequences' prompts.");
  text += numbers(models, "cached_tokens_total", &M::cached_tokens, "Those of them that were in the cache.");
  text += numbers(models, "generated_tokens_total", &M::generated_tokens, "New tokens.");
  text += numbers(models, "drafted_tokens_total", &M::drafted_tokens, "Guessed tokens that were computed.");
  text += numbers(models, "accepted_tokens_total", &M::accepted_tokens, "Those of them that were right.");
  text += numbers(models, "rows_total", &M::rows, "Tokens that the steps have computed, of all kinds.");
  text += numbers(models, "steps_total", &M::steps, "Steps.");
  text += numbers(models, "step_seconds_total", &M::step_seconds, "The time of the steps.");
  text += histograms(models, "first_token_seconds", &M::first_token,
                     "From a request to a sequence's first token.");
  text +=
      histograms(models, "sequence_seconds", &M::duration, "From a request to a finished sequence's end.");
  return text;
}

}  // namespace ck::serve
