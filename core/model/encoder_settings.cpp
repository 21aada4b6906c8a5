#include "model/encoder_settings.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <string_view>

#include "ir/encoder_names.hpp"
#include "support/error.hpp"

namespace ck {
namespace {

constexpr std::array<std::string_view, 3> score_activations{"none", "sigmoid", "softmax"};
constexpr std::string_view prompt_key_start = "prompt.";
constexpr int64_t unstated_max_length = 512;

std::string label_key(size_t score) { return fmt::format("label.{}", score); }

/// Calls `visit` with the key and the member of each setting that is one value of `meta`.
void visit_plain_settings(auto& settings, const auto& visit) {
  visit("max_length", settings.max_length);
  visit("max_positions", settings.max_positions);
  visit("default_prompt", settings.default_prompt);
  visit("pools_prompt", settings.pools_prompt);
  visit("unpooled_token", settings.unpooled_token);
  visit("lower_case", settings.lower_case);
  visit("chat", settings.chat);
  visit("opens_reply", settings.opens_reply);
  visit("pair_template", settings.pair_template);
  visit("pair_prompt", settings.pair_prompt);
}

/// Leaves `value` as it is if there is no such key.
template <class T>
void read_meta(const Graph& graph, std::string_view key, T& value) {
  const auto entry = graph.meta.find(key);
  if (entry == graph.meta.end()) return;
  if (!std::holds_alternative<T>(entry->second)) {
    fail("meta.{}: expected {}", key,
         std::is_same_v<T, bool>      ? "true or false"
         : std::is_same_v<T, int64_t> ? "a whole number"
                                      : "a string");
  }
  value = std::get<T>(entry->second);
}

int64_t score_count(const Graph& graph) {
  const auto scores = std::ranges::find(graph.buffers, names::scores, &Buffer::name);
  if (scores == graph.buffers.end() || scores->role != Role::output || scores->shape.empty()) return 0;
  const int64_t count = graph.shape_of(*scores).back();
  if (count > max_labels) fail("{} scores are over the limit of {}", count, max_labels);
  return count;
}

}  // namespace

EncoderSettings EncoderSettings::of(const Graph& graph) {
  constexpr int64_t any_length = std::numeric_limits<int32_t>::max();
  EncoderSettings settings{.max_length = unstated_max_length, .max_positions = any_length};
  visit_plain_settings(settings, [&](std::string_view key, auto& value) { read_meta(graph, key, value); });
  if (settings.max_length < 1 || settings.max_positions < 1 || settings.max_positions > any_length)
    fail("meta.max_length and meta.max_positions must be from 1 to {}", any_length);
  settings.max_length = std::min(settings.max_length, settings.max_positions);

  for (const auto& entry : graph.meta) {
    const std::string& key = entry.first;
    if (key.starts_with(prompt_key_start))
      read_meta(graph, key, settings.prompts[key.substr(prompt_key_start.size())]);
  }
  if (!settings.default_prompt.empty() && !settings.prompts.contains(settings.default_prompt))
    fail("meta.default_prompt: there is no meta.{}{}", prompt_key_start, settings.default_prompt);

  settings.labels.resize(score_count(graph));
  for (size_t score = 0; score < settings.labels.size(); ++score) {
    settings.labels[score] = fmt::format("LABEL_{}", score);
    read_meta(graph, label_key(score), settings.labels[score]);
  }
  std::string activation(score_activations.front());
  read_meta(graph, "score_activation", activation);
  const auto known = std::ranges::find(score_activations, activation);
  if (known == score_activations.end()) fail("meta.score_activation: expected none, sigmoid or softmax");
  settings.activation = static_cast<Activation>(known - score_activations.begin());
  return settings;
}

void EncoderSettings::record_in(Graph& graph) const {
  visit_plain_settings(*this, [&](const char* key, const Value& value) {
    if (value != Value(std::string())) graph.meta[key] = value;
  });
  for (const auto& [name, prompt] : prompts) graph.meta[std::string(prompt_key_start) + name] = prompt;
  for (size_t score = 0; score < labels.size(); ++score) graph.meta[label_key(score)] = labels[score];
  if (!labels.empty())
    graph.meta["score_activation"] = std::string(score_activations.at(static_cast<size_t>(activation)));
}

void EncoderSettings::activate(std::span<float> logits) const {
  if (activation == Activation::sigmoid) {
    for (float& logit : logits) logit = static_cast<float>(1 / (1 + std::exp(-static_cast<double>(logit))));
  } else if (activation == Activation::softmax && !logits.empty()) {
    const double largest = std::ranges::max(logits);
    double sum = 0;
    for (const double logit : logits) sum += std::exp(logit - largest);
    for (float& logit : logits) logit = static_cast<float>(std::exp(logit - largest) / sum);
  }
}

}  // namespace ck
