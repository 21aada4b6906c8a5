// A transformer decoder, described apart from any file format, and the graph that computes it.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "ir/dtype.hpp"
#include "model/blocks/attention.hpp"
#include "model/blocks/mlp.hpp"
#include "model/blocks/norm.hpp"

namespace ck {

struct Graph;

inline constexpr int64_t max_layers = 4096;
inline constexpr int64_t max_width = int64_t{1} << 24;
inline constexpr int64_t max_head_dim = int64_t{1} << 16;
inline constexpr int64_t max_positions = (int64_t{1} << 31) - 1;

/// The block through which positions see each other.
using Mixer = std::variant<Attention>;
/// The block that works on each position alone.
using FeedForward = std::variant<Mlp>;

struct NormPlacement {
  bool before_mixer = true;
  bool before_feed_forward = true;
};

/// Each of its two blocks adds to the residual stream.
struct Layer {
  Mixer mixer;
  FeedForward feed_forward;
  NormPlacement norms;
};

/// How one checkpoint stores a part of the model.
struct StoredPart {
  /// Without ".weight" or ".bias", and with {} for the layer's number.
  std::string name;
  /// The matrix is [in, out].
  bool transposed = false;

  std::string in_layer(int layer) const;
};

/// By the blocks' names for the parts.
using StoredParts = std::map<std::string, StoredPart, std::less<>>;

struct Decoder {
  std::string family;
  int64_t vocab_size = 0;
  int64_t hidden_size = 0;
  int64_t context_window = 0;
  /// The window as the model states it, before RoPE scaling extends it.
  int64_t stated_window = 0;
  /// A table of positions is added to the embedding.
  bool learned_positions = false;
  std::vector<Layer> layers;
  Norm norm;
  bool tied_head = false;
  /// The token whose embedding gets no gradient from being looked up.
  std::optional<int64_t> padding_id;

  StoredParts parts;
  /// Of the matrices.
  DType dtype = DType::fp32;
};

/// Flat and unfused, with one writer for each activation.
Graph build_graph(const Decoder& decoder);

}  // namespace ck
