#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "support/file.hpp"
#include "text/token_rules.hpp"

namespace ck {

/// How a model's authors want it to generate. The defaults are those of transformers.
struct GenerationConfig {
  /// Those of config.json, its text_config and generation_config.json together, in rising order.
  std::vector<int32_t> stop_ids;
  /// One more stop token, as tokenizer_config.json spells it.
  std::optional<std::string> eos_token;
  std::optional<int32_t> bos_id;
  bool do_sample = false;
  double temperature = 1;
  double top_p = 1;
  double min_p = 0;
  double repetition_penalty = 1;
  /// How many of the last tokens the penalty looks at. -1 is all of them.
  int64_t penalty_last_n = -1;
  /// 0 for no limit.
  int64_t top_k = 50;
  double top_h = 0;
  double typical_p = 1;
  double epsilon_cutoff = 0;
  double eta_cutoff = 0;
  /// Without the end tokens, of which the tokenizer may know one more.
  TokenRules rules;

  std::vector<std::string> stop_strings;
  std::optional<int64_t> max_new_tokens;
  /// Of the prompt and the answer together. `max_new_tokens` takes its place.
  std::optional<int64_t> max_length;
  std::optional<double> max_time;

  /// The file that the settings came from.
  fs::path file;
  /// Its keys that ask for another way to search, such as beams.
  std::vector<std::string> unapplied;

  /// How many tokens may follow a prompt, if the authors set a limit. Fails if none may.
  std::optional<int64_t> max_tokens_after(int64_t prompt_size) const;
  void warn_of_unapplied() const;
};

/// Any of the files may be absent, and an empty path gives the defaults.
GenerationConfig load_generation_config(const fs::path& folder);
/// The keys that it reads from generation_config.json, or from config.json in its place.
std::set<std::string> generation_keys();

}  // namespace ck
