// A transformer decoder, described apart from any file format, and the graph that computes it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ir/graph.hpp"
#include "model/rope.hpp"

namespace ck {

/// What the checkpoint calls each part, without ".weight" or ".bias". A part with no name is absent.
struct PartNames {
  std::string embedding;
  std::string position_embedding;
  /// Followed by the layer's number, a dot, and one of the names down to `down`.
  std::string layers;
  std::string attention_norm;
  /// One tensor that stacks q, k and v, in place of the three.
  std::string qkv;
  std::string q, k, v;
  std::string q_norm, k_norm;
  std::string attention_out;
  std::string mlp_norm;
  std::string gate, up, down;
  std::string final_norm;
  std::string head;
};

struct DecoderLayer {
  /// Attends to the last `sliding_window` positions only.
  bool sliding = false;
  /// Of the attention scores, in place of 1 / sqrt(head_dim).
  std::optional<double> scale;
};

enum class Norm { rms, layer };

struct Decoder {
  std::string family;
  int64_t vocab_size = 0;
  int64_t hidden_size = 0;
  int64_t intermediate_size = 0;
  int64_t num_heads = 0;
  int64_t num_kv_heads = 0;
  int64_t head_dim = 0;
  int64_t context_window = 0;
  /// The window as the model states it, before RoPE scaling extends it.
  int64_t stated_window = 0;
  int64_t sliding_window = 0;
  std::vector<DecoderLayer> layers;
  /// The layers' scales were worked out from head_dim.
  bool scales_follow_head_dim = false;

  Norm norm = Norm::rms;
  double norm_eps = 0;
  /// As the `activation` op names it.
  std::string activation;
  std::optional<Rope> rope;
  bool qkv_bias = false;
  bool attention_out_bias = false;
  bool mlp_bias = false;
  bool tied_head = false;
  /// The token whose embedding gets no gradient from being looked up.
  std::optional<int64_t> padding_id;

  PartNames parts;
  /// The layers' matrices are stored as [in, out].
  bool transposed = false;
  /// The rows of q and k are stored with the two halves of each head interleaved.
  bool interleaved_qk = false;
  /// Of the matrices.
  DType dtype = DType::fp32;
};

/// Flat and unfused, with one writer for each activation.
Graph build_graph(const Decoder& decoder);

}  // namespace ck
