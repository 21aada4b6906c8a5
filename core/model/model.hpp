#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "ir/graph.hpp"
#include "ir/weight_source.hpp"
#include "model/task.hpp"
#include "support/file.hpp"

namespace ck {

struct ModelOptions {
  /// A folder, a safetensors or GGUF file or `hf:ORG/NAME`, in place of the model's own checkpoint.
  std::string weights;
  /// A seed, in place of any checkpoint.
  std::optional<uint64_t> random_weights;
  /// Of the weight matrices. By default they stay as they are stored.
  std::optional<DType> dtype;
  /// Leaves the model's own checkpoint unopened, unless that is the GGUF file named. It is enough to plan.
  bool without_weights = false;
  /// Sees the folder or GGUF file with the model's tokenizer before any weights are downloaded, and may fail.
  std::function<void(const fs::path& folder)> check_tokenizer;
  /// A folder or `hf:ORG/NAME` with a PEFT adapter, for a model that has none.
  std::string adapter;
  /// Adds an adapter into the matrices, which all become fp32. The nodes of a graph file stay nodes.
  bool merge_adapter = false;
  Task task = Task::stated;
};

struct Model {
  /// is_encoder() tells whether it embeds or scores texts.
  Graph graph;
  /// Null when there is no checkpoint, as for a bare config.json.
  std::shared_ptr<const WeightSource> weights;
  /// Where the tokenizer and the generation settings are: a folder, or else a GGUF file. May be empty.
  fs::path folder;
  /// The config file that the graph was built from. Empty for a graph file or a GGUF file.
  fs::path config;
  /// The file holds a backward pass in C-Kernel-Engine's dialect. `graph` is the forward one behind it.
  bool backward = false;
  /// Where the generation settings are if not in `folder`, as when an adapter brings only a tokenizer.
  fs::path generation;

  const fs::path& generation_folder() const { return generation.empty() ? folder : generation; }
};

/// `name` is a Hugging Face folder, an adapter's folder, a GGUF file, a config file, a graph file or
/// `hf:ORG/NAME[/FILE.gguf|:TAG][@REVISION]`.
Model open_model(const std::string& name, const ModelOptions& options = {});

/// Reads a graph file alone, upgrading one in C-Kernel-Engine's dialect.
Graph load_graph(const fs::path& file);

}  // namespace ck
