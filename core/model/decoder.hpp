// A transformer decoder, described apart from any file format, and the graph that computes it. With a readout
// in place of its head, it is an encoder.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "ir/dtype.hpp"
#include "model/blocks/attention.hpp"
#include "model/blocks/experts.hpp"
#include "model/blocks/gated_delta.hpp"
#include "model/blocks/layer_inputs.hpp"
#include "model/blocks/mamba2.hpp"
#include "model/blocks/mlp.hpp"
#include "model/blocks/mlp_and_experts.hpp"
#include "model/blocks/ngrams.hpp"
#include "model/blocks/norm.hpp"
#include "model/blocks/readout.hpp"
#include "model/blocks/short_conv.hpp"
#include "model/blocks/streams.hpp"

namespace ck {

struct Graph;
struct StoredTensor;

inline constexpr int64_t max_layers = 4096;
inline constexpr int64_t max_width = int64_t{1} << 24;
inline constexpr int64_t max_experts = 4096;
inline constexpr int64_t max_taps = 64;
inline constexpr int64_t max_head_dim = int64_t{1} << 16;
inline constexpr int64_t max_positions = (int64_t{1} << 31) - 1;

/// The block through which positions see each other.
using Mixer = std::variant<Attention, GatedDelta, Mamba2, ShortConv>;
/// The block that works on each position alone.
using FeedForward = std::variant<Mlp, Experts, MlpAndExperts>;

struct NormPlacement {
  bool before_mixer = true;
  bool before_feed_forward = true;
  /// Of the block's output, before it is added. The part is the block's name and "_post_norm".
  bool after_mixer = false;
  bool after_feed_forward = false;
  /// Of the residual stream, once a block has added to it. The part is the block's name and "_sum_norm".
  /// The model then has no final norm.
  bool after_sums = false;
};

/// Each of its two blocks adds to the residual stream.
struct Layer {
  Mixer mixer;
  FeedForward feed_forward;
  NormPlacement norms;
  /// Multiplies what each block adds.
  double branch_scale = 1;
  /// They come before the mixer, and need the decoder to have streams.
  std::optional<Ngrams> ngrams;
  /// The one number of "layer_gain", where the checkpoint has it, multiplies the layer's whole output.
  bool gain = false;
};

/// A tensor as a checkpoint names it.
struct StoredName {
  std::string name;
  /// Null if the checkpoint lacks it, or there is no checkpoint. The name is then the usual one.
  const StoredTensor* tensor = nullptr;
};

/// Finds a checkpoint's tensor of that name in any spelling.
using FindTensor = std::function<StoredName(const std::string& name)>;

/// How one checkpoint stores a part of the model.
struct StoredPart {
  /// As in `Part`.
  std::string name;
  bool transposed = false;
  /// What other checkpoints call it.
  std::vector<std::string> other_names;

  std::string in_layer(int layer) const;
  /// Tries each of its names. `stored` may be empty.
  StoredName find(int layer, const char* suffix, const FindTensor& stored) const;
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
  /// An encoder's texts cannot be longer than the window, even if its settings ask for that.
  bool firm_window = false;
  /// A table of positions is added to the embedding. It is stored with `first_position` rows before them.
  bool learned_positions = false;
  int64_t first_position = 0;
  /// The rows of a table that is added too, and tells the texts of a pair apart. 0 for none.
  int64_t token_types = 0;
  double embedding_scale = 1;
  bool embedding_norm = false;
  std::vector<Layer> layers;
  std::optional<LayerInputs> layer_inputs;
  Norm norm;
  /// In place of the one residual stream, and of the norms before the blocks and the head.
  std::optional<Streams> streams;
  bool tied_head = false;
  /// The config does not say, so the head is tied unless the checkpoint has one of its own.
  bool may_tie_head = false;
  double logit_scale = 1;
  /// Logits become cap * tanh(logit / cap). 0 for none.
  double logit_cap = 0;
  /// The token whose embedding gets no gradient from being looked up.
  std::optional<int64_t> padding_id;
  /// An encoder has it in place of a head and of caches.
  std::optional<Readout> readout;
  /// It has a readout, or could be given one.
  bool can_encode = false;

  StoredParts parts;
  /// The starts of the names of tensors that a checkpoint may hold, and that this model does not need.
  std::vector<std::string> idle_tensors;
  /// Of the matrices.
  DType dtype = DType::fp32;

  /// Whether tokens see those after them.
  bool is_two_way() const;
};

/// Flat and unfused, with one writer for each activation. Where a part can be stored in several ways,
/// `stored` decides. Without it, the graph expects the family's usual way.
Graph build_graph(const Decoder& decoder, const FindTensor& stored = {});

}  // namespace ck
