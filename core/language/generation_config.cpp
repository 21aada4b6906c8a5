#include "language/generation_config.hpp"

#include <algorithm>
#include <iterator>
#include <limits>
#include <map>
#include <utility>

#include "model/folder.hpp"
#include "support/error.hpp"
#include "support/json.hpp"
#include "support/optional_file.hpp"
#include "text/stop_strings.hpp"
#include "text/tokenizer_folder.hpp"

namespace ck {
namespace {

constexpr int64_t largest_count = std::numeric_limits<int32_t>::max();

/// A file of settings, which notes the keys that it is asked for.
class NotedJson {
 public:
  explicit NotedJson(Json json) : json_(std::move(json)) {}

  std::optional<Json> find(std::string_view key) const { return json_.find(noted(key)); }
  Json at(std::string_view key) const { return json_.at(noted(key)); }
  bool boolean_or(std::string_view key, bool fallback) const {
    return json_.boolean_or(noted(key), fallback);
  }
  int64_t integer_or(std::string_view key, int64_t fallback) const {
    return json_.integer_or(noted(key), fallback);
  }
  double number_or(std::string_view key, double fallback) const {
    return json_.number_or(noted(key), fallback);
  }
  const std::set<std::string>& asked() const { return asked_; }

 private:
  std::string_view noted(std::string_view key) const { return *asked_.emplace(key).first; }

  Json json_;
  mutable std::set<std::string> asked_;
};

// Some configs write -1 for none.
std::optional<int32_t> read_id(const Json& value) {
  const int64_t id = value.integer(-1, largest_count);
  if (id < 0) return std::nullopt;
  return static_cast<int32_t>(id);
}

/// A list, or one item in its place.
std::vector<Json> items_at(const NotedJson& file, std::string_view key) {
  const std::optional<Json> value = file.find(key);
  if (!value) return {};
  return value->is_array() ? value->items() : std::vector{*value};
}

std::vector<TokenId> ids_at(const NotedJson& file, std::string_view key) {
  std::vector<TokenId> ids;
  for (const Json& item : items_at(file, key)) {
    if (const std::optional<int32_t> id = read_id(item)) ids.push_back(*id);
  }
  return ids;
}

std::vector<TokenId> read_sequence(const Json& list) {
  std::vector<TokenId> ids;
  for (const Json& item : list.items()) ids.push_back(static_cast<TokenId>(item.integer(0, largest_count)));
  if (ids.empty()) list.reject("must not be empty");
  return ids;
}

std::pair<Json, Json> read_pair(const Json& list) {
  const std::vector<Json> items = list.items();
  if (items.size() != 2) list.reject("expected a list of two values");
  return {items[0], items[1]};
}

std::optional<int64_t> count_at(const NotedJson& file, std::string_view key, int64_t least) {
  const std::optional<Json> value = file.find(key);
  return value ? std::optional(value->integer(least, std::numeric_limits<int64_t>::max())) : std::nullopt;
}

double penalty_at(const NotedJson& file, std::string_view key) {
  const double penalty = file.number_or(key, 1);
  if (penalty <= 0) file.at(key).reject("must be above 0");
  return penalty;
}

void read_special_ids(const NotedJson& file, GenerationConfig& config) {
  if (const std::optional<Json> bos = file.find("bos_token_id")) config.bos_id = read_id(*bos);
  std::ranges::copy(ids_at(file, "eos_token_id"), std::back_inserter(config.stop_ids));
}

void read_sampling(const NotedJson& file, GenerationConfig& config) {
  const auto read = [&](std::string_view key, double& value, bool is_probability) {
    value = file.number_or(key, value);
    if (value < 0) file.at(key).reject("must not be negative");
    if (is_probability && value > 1) file.at(key).reject("must not be above 1");
  };
  config.do_sample = file.boolean_or("do_sample", config.do_sample);
  read("temperature", config.temperature, false);
  read("top_p", config.top_p, true);
  read("min_p", config.min_p, true);
  read("top_h", config.top_h, true);
  read("typical_p", config.typical_p, true);
  read("epsilon_cutoff", config.epsilon_cutoff, true);
  read("eta_cutoff", config.eta_cutoff, true);
  // To transformers, a cutoff of 1 is none.
  for (double* cutoff : {&config.epsilon_cutoff, &config.eta_cutoff}) {
    if (*cutoff == 1) *cutoff = 0;
  }
  config.repetition_penalty = penalty_at(file, "repetition_penalty");
  // Files written for vLLM say -1 for no limit.
  config.top_k = std::max<int64_t>(file.integer_or("top_k", config.top_k), 0);
}

// Of two biases for one sequence, the later counts.
std::vector<SequenceBias> read_biases(const NotedJson& file) {
  constexpr double largest = std::numeric_limits<float>::max();
  std::map<std::vector<TokenId>, float> by_sequence;
  for (const Json& item : items_at(file, "sequence_bias")) {
    const auto [tokens, bias] = read_pair(item);
    by_sequence[read_sequence(tokens)] = static_cast<float>(std::clamp(bias.number(), -largest, largest));
  }
  std::vector<SequenceBias> biases;
  biases.reserve(by_sequence.size());
  for (const auto& [tokens, bias] : by_sequence) biases.push_back({tokens, bias});
  return biases;
}

TokenRules read_rules(const NotedJson& file) {
  TokenRules rules{
      .sequence_bias = read_biases(file),
      .encoder_repetition_penalty = penalty_at(file, "encoder_repetition_penalty"),
      .no_repeat_ngram_size = count_at(file, "no_repeat_ngram_size", 0).value_or(0),
      .encoder_no_repeat_ngram_size = count_at(file, "encoder_no_repeat_ngram_size", 0).value_or(0),
      .min_length = count_at(file, "min_length", 0).value_or(0),
      .min_new_tokens = count_at(file, "min_new_tokens", 0),
      .forced_eos_token_id = ids_at(file, "forced_eos_token_id"),
      .remove_invalid_values = file.boolean_or("remove_invalid_values", false),
      .suppress_tokens = ids_at(file, "suppress_tokens"),
      .begin_suppress_tokens = ids_at(file, "begin_suppress_tokens")};
  for (const Json& word : items_at(file, "bad_words_ids")) rules.bad_words_ids.push_back(read_sequence(word));
  if (const auto bos = file.find("forced_bos_token_id")) rules.forced_bos_token_id = read_id(*bos);
  if (const auto penalty = file.find("exponential_decay_length_penalty")) {
    const auto [start, factor] = read_pair(*penalty);
    rules.exponential_decay_length_penalty = {start.integer(0, largest_count), factor.number()};
    if (factor.number() <= 0) factor.reject("must be above 0");
  }
  return rules;
}

void read_limits(const NotedJson& file, GenerationConfig& config) {
  config.max_new_tokens = count_at(file, "max_new_tokens", 1);
  config.max_length = count_at(file, "max_length", 1);
  if (const auto seconds = file.find("max_time")) config.max_time = seconds->number();
  for (const Json& text : items_at(file, "stop_strings")) {
    if (text.string().empty() || text.string().size() > StopStrings::max_bytes) {
      text.reject(fmt::format("must have from 1 to {} bytes", StopStrings::max_bytes));
    }
    config.stop_strings.emplace_back(text.string());
  }
  if (config.stop_strings.size() > StopStrings::max_count) {
    file.at("stop_strings").reject(fmt::format("more than {} are over the limit", StopStrings::max_count));
  }
}

std::vector<std::string> unapplied_keys(const NotedJson& file, const GenerationConfig& config) {
  std::vector<std::string> keys;
  for (const char* key : {"num_beams", "num_beam_groups", "num_return_sequences", "guidance_scale"}) {
    if (file.number_or(key, 1) != 1) keys.emplace_back(key);
  }
  for (const char* key : {"constraints", "force_words_ids", "dola_layers", "watermarking_config"}) {
    if (file.find(key)) keys.emplace_back(key);
  }
  if (file.number_or("penalty_alpha", 0) > 0 && !config.do_sample) keys.emplace_back("penalty_alpha");
  if (file.boolean_or("token_healing", false)) keys.emplace_back("token_healing");
  return keys;
}

void read_settings(const NotedJson& file, GenerationConfig& config) {
  read_sampling(file, config);
  read_limits(file, config);
  config.rules = read_rules(file);
  config.unapplied = unapplied_keys(file, config);
}

}  // namespace

std::set<std::string> generation_keys() {
  const NotedJson empty(Json::parse("{}", files::generation_config));
  GenerationConfig config;
  read_special_ids(empty, config);
  read_settings(empty, config);
  return empty.asked();
}

std::optional<int64_t> GenerationConfig::max_tokens_after(int64_t prompt_size) const {
  if (max_new_tokens || !max_length) return max_new_tokens;
  if (prompt_size >= *max_length) {
    fail("{}: max_length is {}, and the prompt alone has {} tokens", file.string(), *max_length, prompt_size);
  }
  return *max_length - prompt_size;
}

void GenerationConfig::warn_of_unapplied() const {
  for (const std::string& key : unapplied) {
    warn("{}: {} is not applied, so the tokens may differ from those of transformers", file.string(), key);
  }
}

GenerationConfig load_generation_config(const fs::path& folder) {
  GenerationConfig config;
  if (folder.empty()) return config;
  const Json model = load_or_empty(folder / files::config);
  const Json generation = load_or_empty(folder / files::generation_config);
  if (const std::optional<Json> text_model = model.find("text_config"))
    read_special_ids(NotedJson(*text_model), config);
  read_special_ids(NotedJson(model), config);
  read_special_ids(NotedJson(generation), config);
  std::ranges::sort(config.stop_ids);
  config.stop_ids.erase(std::ranges::unique(config.stop_ids).begin(), config.stop_ids.end());

  // Models from before generation_config.json keep these settings in config.json.
  const bool has_own_file = is_present(folder / files::generation_config);
  config.file = folder / (has_own_file ? files::generation_config : files::config);
  read_settings(NotedJson(has_own_file ? generation : model), config);

  if (const std::optional<Json> eos = load_or_empty(folder / tokenizer_files::config).find("eos_token"))
    config.eos_token = (eos->is_object() ? eos->at("content") : *eos).string();
  return config;
}

}  // namespace ck
