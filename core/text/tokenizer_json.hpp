// Hugging Face's tokenizer.json, and those of its parts that older folders keep as files.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "support/json.hpp"
#include "text/tokenizer_spec.hpp"

namespace ck {

TokenizerSpec read_tokenizer_json(const fs::path& path);

/// From an object of ids to the spellings by id.
std::vector<std::string> read_vocabulary(const Json& vocab);
/// Empty unless there is one space in the text.
std::optional<std::pair<std::string, std::string>> split_merge(std::string_view text);

}  // namespace ck
