#include "model/config/keys.hpp"

#include <array>

#include <fmt/core.h>

namespace ck {
namespace {

// transformers' names, and ours.
constexpr std::array<std::pair<std::string_view, std::string_view>, 10> activations{{
    {"silu", "silu"},
    {"swish", "silu"},
    {"relu", "relu"},
    {"gelu", "gelu"},
    {"gelu_python", "gelu"},
    {"gelu_new", "gelu_tanh"},
    {"gelu_fast", "gelu_tanh"},
    {"gelu_accurate", "gelu_tanh"},
    {"gelu_pytorch_tanh", "gelu_tanh"},
    {"gelu_python_tanh", "gelu_tanh"},
}};

}  // namespace

int64_t read_size(const Json& config, std::string_view key, int64_t fallback, int64_t max) {
  const std::optional<Json> value = config.find(key);
  return value ? value->integer(1, max) : fallback;
}

int64_t read_nullable_size(const Json& config, std::string_view key, int64_t fallback, int64_t max) {
  for (const auto& [name, value] : config.members()) {
    if (name == key) return value.is_null() ? 0 : value.integer(1, max);
  }
  return fallback;
}

double read_epsilon(const Json& config, std::string_view key, double fallback) {
  const double epsilon = config.number_or(key, fallback);
  if (epsilon < 0) config.at(key).reject("must not be negative");
  return epsilon;
}

double read_factor(const Json& config, std::string_view key, double fallback) {
  const double factor = config.number_or(key, fallback);
  if (factor <= 0) config.at(key).reject("must be above 0");
  return factor;
}

std::vector<Json> read_layer_types(const Json& config, int64_t layers, std::string_view key) {
  const std::optional<Json> list = config.find(key);
  if (!list) return {};
  std::vector<Json> types = list->items();
  if (std::ssize(types) != layers)
    list->reject(fmt::format("{} entries for {} layers", types.size(), layers));
  return types;
}

Experts read_experts(const Json& config, int64_t default_count, int64_t default_chosen) {
  const int64_t count = read_size(
      config, "num_experts", read_size(config, "num_local_experts", default_count, max_experts), max_experts);
  const int64_t chosen = read_size(config, "num_experts_per_tok", default_chosen);
  if (chosen > count)
    config.reject(fmt::format("num_experts_per_tok is {}, but there are {} experts", chosen, count));
  return {.count = count, .chosen = chosen};
}

std::string_view activation_named(std::string_view name) {
  for (const auto& [theirs, ours] : activations) {
    if (theirs == name) return ours;
  }
  return {};
}

std::string read_activation(const Json& config, std::string_view key, std::string_view fallback) {
  const std::string_view name = config.string_or(key, fallback);
  if (const std::string_view ours = activation_named(name); !ours.empty()) return std::string(ours);
  config.at(key).reject(fmt::format("the activation \"{}\" is not supported", name));
}

}  // namespace ck
