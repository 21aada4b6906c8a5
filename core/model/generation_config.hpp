#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "support/file.hpp"

namespace ck {

/// How a model's authors want it to generate. The defaults are those of transformers.
struct GenerationConfig {
  /// Those of config.json and generation_config.json together, in rising order.
  std::vector<int32_t> stop_ids;
  /// One more stop token, as tokenizer_config.json spells it.
  std::optional<std::string> eos_token;
  std::optional<int32_t> bos_id;
  bool do_sample = false;
  double temperature = 1;
  double top_p = 1;
  double min_p = 0;
  double repetition_penalty = 1;
  /// 0 for no limit.
  int64_t top_k = 50;
};

/// Any of the files may be absent, and an empty path gives the defaults.
GenerationConfig load_generation_config(const fs::path& folder);

}  // namespace ck
