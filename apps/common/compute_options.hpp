#pragma once

#include <memory>
#include <optional>
#include <string>

#include "common/command_line.hpp"
#include "model/model.hpp"
#include "runtime/engine.hpp"

namespace ck {
class EncoderLanguage;
}

namespace ck::cli {

/// The options of every command that computes.
struct ComputeOptions {
  std::string backend = "auto";
  bool strict = false;
  int threads = 0;
  bool json = false;
  std::optional<DType> kv_dtype;
  bool reproducible = false;

  void add_to(CommandLine& line);
  /// For a command that runs kernels, but no model with a KV cache.
  void add_kernel_options_to(CommandLine& line);
  /// For a command that runs no kernel.
  void add_threads_and_json_to(CommandLine& line);
};

/// The MODEL argument and the options that say how to open it.
struct ModelArguments {
  std::string name;
  ModelOptions options;

  static constexpr const char* usual_dtype_help =
      "Of the weights: fp32, bf16, fp16, q8_0, q6_k, q5_k_m, q4_k_m or q4_0. Default: as stored";

  void add_to(CommandLine& line, const char* dtype_help = usual_dtype_help);
  /// For a command that takes its models and adapters in its own way.
  void add_weight_options_to(CommandLine& line, const char* dtype_help = usual_dtype_help);
  Model open() const;
};

struct LoadedModel {
  std::unique_ptr<Engine> engine;
  /// Where the tokenizer is: a folder, or else a GGUF file. May be empty.
  fs::path folder;
  /// Where the generation settings are, if not in `folder`.
  fs::path generation;
  /// Null unless the model is an encoder, and was not loaded `as_written`.
  std::shared_ptr<const EncoderLanguage> encoder;
};

/// Selects the backends first, so that one that is unavailable fails before any download.
/// With `as_written`, a backward pass in C-Kernel-Engine's dialect gives that pass, and not its model.
LoadedModel load(const ModelArguments& model, const ComputeOptions& compute, bool as_written = false);

}  // namespace ck::cli
