// Models from the Hugging Face hub, kept in the cache that huggingface_hub uses.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "support/file.hpp"

namespace ck {

inline constexpr std::string_view hub_prefix = "hf:";

inline bool is_hub_name(std::string_view name) { return name.starts_with(hub_prefix); }

/// The config, generation and tokenizer files are always wanted.
enum class HubFiles { without_weights, with_weights };

struct Snapshot {
  /// The folder, or the GGUF file in it that was asked for.
  fs::path path;
  /// The name, with the commit as its revision.
  std::string pinned_name;
};

/// `name` is `hf:ORG/NAME[/FILE.gguf][@REVISION]`. Asks the server only for what the cache cannot answer.
/// `check_config` sees config.json before any other file is downloaded, and may fail.
/// A GGUF file comes whole, with its other parts if it is split, and with nothing else.
Snapshot fetch_snapshot(std::string_view name, HubFiles wanted,
                        const std::function<void(const fs::path&)>& check_config = {});

}  // namespace ck
