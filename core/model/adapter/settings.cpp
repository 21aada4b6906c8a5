#include "model/adapter/settings.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "ir/graph.hpp"
#include "support/ascii.hpp"
#include "support/error.hpp"

namespace ck::peft {
namespace {

constexpr auto followed_keys = std::to_array<std::string_view>(
    {"alpha_pattern", "base_model_name_or_path", "ensure_weight_tying", "exclude_modules",
     "init_lora_weights", "layers_pattern", "layers_to_transform", "lora_alpha", "modules_to_save",
     "peft_type", "r", "rank_pattern", "revision", "target_modules", "task_type", "use_rslora"});

// Some matter only in training, or only with a setting that is refused. Trained biases show as tensors,
// and PEFT overrules fan_in_fan_out by each module's real layout.
constexpr auto keys_without_effect = std::to_array<std::string_view>(
    {"astra_config", "auto_mapping", "bias", "corda_config", "eva_config", "fan_in_fan_out", "inference_mode",
     "loftq_config", "lora_dropout", "lora_ga_config", "megatron_core", "peft_version", "qalora_group_size",
     "runtime_config"});

// The others, such as PiSSA and LoftQ, rewrite the base's weights.
constexpr auto plain_initialisations =
    std::to_array<std::string_view>({"eva", "gaussian", "nora", "orthogonal"});

bool is_among(std::string_view name, const auto& names) {
  return std::ranges::find(names, name) != names.end();
}

void refuse_other_methods(const Json& config) {
  if (const Json type = config.at("peft_type"); type.string() != "LORA")
    type.reject(fmt::format("{:.80} is not supported; only \"LORA\" is", type.dump()));
  if (const auto task = config.find("task_type"); task && task->string() != "CAUSAL_LM")
    task->reject(fmt::format("{:.80} is not supported; only \"CAUSAL_LM\" is", task->dump()));
  const auto start = config.find("init_lora_weights");
  if (start && !start->is_bool() && !is_among(in_lower_case(start->string()), plain_initialisations)) {
    start->reject(fmt::format(
        "{:.80} is not supported; convert the adapter to plain LoRA, or merge it, in PEFT", start->dump()));
  }
  for (const auto& [key, value] : config.members()) {
    if (is_among(key, followed_keys) || is_among(key, keys_without_effect)) continue;
    if (!is_among(value.dump(), std::array{"null", "false", "{}", "[]"}))
      value.reject("this setting is not supported; merge the adapter into its base in PEFT");
  }
}

template <class Items>
Items within_limit(Items items, const Json& place) {
  if (items.size() > max_adapter_names)
    place.reject(fmt::format("its size of {} is over the limit of {}", items.size(), max_adapter_names));
  return items;
}

/// One value stands for a list of one.
std::vector<Json> list_at(const Json& config, std::string_view key) {
  const std::optional<Json> value = config.find(key);
  if (!value) return {};
  return value->is_array() ? within_limit(value->items(), *value) : std::vector{*value};
}

Pattern pattern_at(const Json& place, std::string_view expression) try {
  return Pattern(expression);
} catch (const Error& error) {
  place.reject(error.what());
}

ModuleSet read_modules(const Json& value) {
  if (value.is_string()) return {.pattern = pattern_at(value, value.string())};
  ModuleSet modules;
  for (const Json& item : within_limit(value.items(), value)) modules.endings.emplace_back(item.string());
  return modules;
}

template <class T>
void read_by_module(const Json& config, const char* key, const char* patterns_key, ByModule<T>& values,
                    const auto& read) {
  if (const auto usual = config.find(key)) values.usual = read(*usual);
  const auto patterns = config.find(patterns_key);
  if (!patterns) return;
  for (const auto& [ending, value] : within_limit(patterns->members(), *patterns))
    values.exceptions.emplace_back(pattern_at(value, fmt::format(R"((.*\.)?({}))", ending)), read(value));
}

}  // namespace

bool ModuleSet::contains(const std::string& module) const {
  if (pattern) return pattern->matches(module);
  return std::ranges::any_of(
      endings, [&](const std::string& ending) { return module == ending || module.ends_with("." + ending); });
}

AdapterSettings::AdapterSettings(const Json& config)
    : rank_stabilised_(config.boolean_or("use_rslora", false)),
      keeps_tie_(config.boolean_or("ensure_weight_tying", false)) {
  refuse_other_methods(config);
  read_by_module(config, "r", "rank_pattern", ranks_,
                 [](const Json& rank) { return rank.integer(1, max_adapter_rank); });
  read_by_module(config, "lora_alpha", "alpha_pattern", alphas_, [](const Json& alpha) {
    if (!(std::abs(alpha.number()) < 1e30)) alpha.reject("it is too large for fp32");
    return alpha.number();
  });
  if (const auto targets = config.find("target_modules")) {
    targets_ = read_modules(*targets);
    all_linear_ = targets->is_string() && in_lower_case(targets->string()) == "all-linear";
  }
  if (const auto excluded = config.find("exclude_modules")) excluded_ = read_modules(*excluded);
  for (const Json& name : list_at(config, "modules_to_save"))
    saved_.push_back(fmt::format(".{}.", name.string()));
  for (const Json& layer : list_at(config, "layers_to_transform")) layers_.push_back(layer.integer());
  for (const Json& name : list_at(config, "layers_pattern")) {
    if (name.string().empty()) continue;
    layer_lists_.push_back(pattern_at(name, fmt::format(R"((.*\.)?{}\.\d+\..*)", name.string())));
  }
}

double AdapterSettings::scale_of(const std::string& module) const {
  const auto rank = static_cast<double>(rank_of(module));
  return alphas_.of(module) / (rank_stabilised_ ? std::sqrt(rank) : rank);
}

std::optional<bool> AdapterSettings::targets(const std::string& module, int layer,
                                             bool is_inner_linear) const {
  if (excluded_.contains(module) || saves(module)) return false;
  if (!targets_) return std::nullopt;
  // Whether a router is a linear module depends on the release of transformers.
  if (all_linear_) return is_inner_linear ? std::nullopt : std::optional(false);
  if (!targets_->contains(module)) return false;
  // The choice of layers bears only on names that are given in part.
  return targets_->pattern || is_among(module, targets_->endings) || transforms(module, layer);
}

bool AdapterSettings::transforms(const std::string& module, int layer) const {
  if (layers_.empty()) return true;
  const auto holds_module = [&](const Pattern& list) { return list.matches(module); };
  return layer != no_layer && std::ranges::find(layers_, layer) != layers_.end() &&
         (layer_lists_.empty() || std::ranges::any_of(layer_lists_, holds_module));
}

bool AdapterSettings::saves(const std::string& module) const {
  const std::string path = fmt::format(".{}.", module);
  return std::ranges::any_of(saved_,
                             [&](const std::string& part) { return path.find(part) != std::string::npos; });
}

}  // namespace ck::peft
