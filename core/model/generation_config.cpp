#include "model/generation_config.hpp"

#include <algorithm>
#include <limits>

#include "model/folder.hpp"
#include "support/json.hpp"

namespace ck {
namespace {

std::optional<Json> load_if_present(const fs::path& path) {
  if (!is_present(path)) return std::nullopt;
  return Json::load(path);
}

// Some configs write -1 for none.
std::optional<int32_t> read_id(const Json& value) {
  const int64_t id = value.integer(-1, std::numeric_limits<int32_t>::max());
  if (id < 0) return std::nullopt;
  return static_cast<int32_t>(id);
}

void read_special_ids(const Json& file, GenerationConfig& config) {
  if (const std::optional<Json> bos = file.find("bos_token_id")) config.bos_id = read_id(*bos);
  if (const std::optional<Json> eos = file.find("eos_token_id")) {
    for (const Json& item : eos->is_array() ? eos->items() : std::vector{*eos}) {
      if (const std::optional<int32_t> id = read_id(item)) config.stop_ids.push_back(*id);
    }
  }
}

void read_sampling(const Json& file, GenerationConfig& config) {
  const auto read = [&](std::string_view key, double& value, bool is_probability) {
    value = file.number_or(key, value);
    if (value < 0) file.at(key).reject("must not be negative");
    if (is_probability && value > 1) file.at(key).reject("must not be above 1");
  };
  config.do_sample = file.boolean_or("do_sample", config.do_sample);
  read("temperature", config.temperature, false);
  read("top_p", config.top_p, true);
  read("min_p", config.min_p, true);
  read("repetition_penalty", config.repetition_penalty, false);
  if (config.repetition_penalty == 0) file.at("repetition_penalty").reject("must be above 0");
  // Files written for vLLM say -1 for no limit.
  config.top_k = std::max<int64_t>(file.integer_or("top_k", config.top_k), 0);
}

}  // namespace

GenerationConfig load_generation_config(const fs::path& folder) {
  GenerationConfig config;
  if (folder.empty()) return config;
  const std::optional<Json> model = load_if_present(folder / files::config);
  const std::optional<Json> generation = load_if_present(folder / files::generation_config);
  if (model) read_special_ids(*model, config);
  if (generation) read_special_ids(*generation, config);
  std::ranges::sort(config.stop_ids);
  config.stop_ids.erase(std::ranges::unique(config.stop_ids).begin(), config.stop_ids.end());
  // Models from before generation_config.json keep these settings in config.json.
  if (generation || model) read_sampling(generation ? *generation : *model, config);

  if (const std::optional<Json> tokenizer = load_if_present(folder / files::tokenizer_config)) {
    if (const std::optional<Json> eos = tokenizer->find("eos_token")) {
      config.eos_token = (eos->is_object() ? eos->at("content") : *eos).string();
    }
  }
  return config;
}

}  // namespace ck
