#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "model/blocks/indexer.hpp"
#include "model/rope.hpp"

namespace ck {

struct Activation;
class GraphBuilder;

/// The `window` of two-way attention that reaches half of `size` each way.
constexpr int64_t two_way_window(int64_t size) { return size / 2 + 1; }

/// It has a cache, except in an encoder. Its parts are "q", "k" and "v" or else "qkv", "q_norm", "k_norm",
/// "sinks", "attention_gate" and "attention_out".
struct Attention {
  /// The sigmoid of a projection of the input multiplies the heads' output.
  enum class Gate {
    none,
    /// One for each column. "q" has them, after the queries of each head.
    beside_q,
    /// One for each head, from "attention_gate".
    per_head,
  };
  /// Queries are multiplied by 1 + beta * ln(1 + floor(position / period)).
  struct QueryGrowth {
    double beta = 0;
    int64_t period = 0;
  };

  static constexpr const char* name = "attention";

  int64_t heads = 0;
  int64_t kv_heads = 0;
  int64_t head_dim = 0;
  /// Only an encoder's can be.
  bool two_way = false;
  /// Attends only to positions that are fewer than so many away. 0 for all.
  int64_t window = 0;
  /// Of the scores, in place of 1 / sqrt(head_dim).
  std::optional<double> scale;
  /// That scale was worked out from head_dim.
  bool scale_follows_head_dim = false;
  /// Null for none. Layers that point to the same one share its table.
  std::shared_ptr<const Rope> rope;
  /// Each head of q and k is normalised.
  bool qk_norm = false;
  bool qkv_bias = false;
  bool out_bias = false;
  /// Checkpoints usually have one tensor that stacks q, k and v.
  bool fused_qkv = false;
  /// The rows of q and k are stored with the two halves of each head interleaved.
  bool interleaved_qk = false;
  /// Each head has one more score, which takes its share of the softmax and has no value.
  bool sinks = false;
  Gate gate = Gate::none;
  QueryGrowth query_growth;
  /// Each head of v is normalised, without a gain.
  bool value_norm = false;
  /// There is no "v": the values are the keys before their norm.
  bool value_is_key = false;
  /// It makes no keys or values, and attends to those of this earlier layer.
  std::optional<int> cache_layer;
  /// It needs RoPE.
  std::optional<Indexer> indexer;

  int64_t turned_columns() const { return rope->columns == 0 ? head_dim : rope->columns; }

  /// Those that come before all layers.
  void add_shared_nodes(GraphBuilder& builder) const;
  Activation add_nodes(GraphBuilder& builder, const Activation& input) const;
};

}  // namespace ck
