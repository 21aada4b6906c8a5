// Which of a repository's files a model needs, and in what order they are fetched from the hub.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "hub/name.hpp"
#include "support/file.hpp"

namespace ck {

/// The config, generation, tokenizer and template files are always fetched, if there are any. So are the
/// settings of sentence-transformers, for a model that can be an encoder.
enum class HubFiles {
  /// The repository need hold nothing else.
  tokenizer,
  /// An adapter, and none of the full weights that may lie beside it.
  adapter,
  /// A model or an adapter. An adapter's own weights are fetched, as they shape the graph.
  without_weights,
  with_weights,
  /// The same, unless an adapter beside the weights names the base that it goes over.
  with_used_weights
};

/// Any may fail, so that a model that would be refused is not downloaded.
struct HubChecks {
  /// Sees config.json before any other file is fetched.
  std::function<void(const fs::path& file)> config;
  /// Sees the snapshot with all but the model's weights, and only if those are yet to be fetched.
  std::function<void(const fs::path& folder)> before_weights;
  /// Then sees the size of the safetensors files, as far as it is known.
  std::function<void(int64_t bytes)> size;
  /// In place of those: sees a GGUF file that is yet to be fetched, without the values of its weights.
  std::function<void(const fs::path& file)> gguf;
};

struct Snapshot {
  /// The folder, or the GGUF file in it that was asked for.
  fs::path path;
  /// The name, with the commit as its revision.
  std::string pinned_name;
};

/// `name` is `hf:ORG/NAME[/FILE.gguf|:TAG][@REVISION]`. Asks the server only for what the cache cannot
/// answer. A GGUF file comes whole, with its other parts if it is split, and with nothing else.
Snapshot fetch_snapshot(std::string_view name, HubFiles wanted, const HubChecks& checks = {});

}  // namespace ck
