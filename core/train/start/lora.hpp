// Low-rank adapters, as PEFT defines them: out = linear(x) + alpha / rank * B(A(x)).
#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "formats/stored_tensors.hpp"
#include "support/json.hpp"

namespace ck {

inline constexpr int64_t max_lora_rank = 4096;

struct LoraOptions {
  int64_t rank = 8;
  double alpha = 8;
  /// Each is the end of a module's name in transformers, such as "q_proj" or "mlp.c_proj". By default
  /// every linear map in the layers gets an adapter.
  std::vector<std::string> target_modules;
  /// The modules are named as in a multimodal model.
  bool is_wrapped = false;
  /// If not, an earlier adapter may have any alpha.
  bool alpha_is_given = false;
  /// On the input of each A. By default none, or that of an earlier adapter.
  std::optional<double> dropout;

  double scale() const { return alpha / static_cast<double>(rank); }
};

/// The parts of a fused module, such as GPT-2's c_attn, have an adapter each, and share its A.
struct Adapter {
  /// As transformers names it.
  std::string module;
  /// Buffers: the frozen matrix [n, k], A [rank, k] and B [n, rank].
  std::string weight, a, b;
};

/// Such as "q_proj".
std::string short_name(const std::string& module);

/// An adapter that a run goes on training.
struct EarlierAdapter {
  fs::path folder;
  Json config;
  std::shared_ptr<const StoredTensors> tensors;
  /// Those of the base and of the adapter.
  std::shared_ptr<const WeightSource> weights;
};

struct Lora {
  LoraOptions options;
  /// The model with its adapters. They are fp32, and their sources are the tensors of a PEFT file.
  Graph graph;
  std::vector<Adapter> adapters;
  /// With it, each module has its own rank and scale, and no Adapter names its frozen matrix.
  std::optional<EarlierAdapter> earlier;

  /// For BackwardOptions: every A and B.
  std::set<std::string, std::less<>> trained() const;
};

/// Fails on a rank or an alpha out of range, and on a target that matches no module.
Lora add_adapters(const Graph& base, LoraOptions options);

/// `base`, and adapters that start as PEFT's do: A uniform within 1 / sqrt(k), and B zero.
std::shared_ptr<const WeightSource> with_new_adapters(std::shared_ptr<const WeightSource> base,
                                                      const Lora& lora, uint64_t seed);

}  // namespace ck
