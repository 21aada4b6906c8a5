#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "ir/graph.hpp"
#include "model/rope.hpp"

namespace ck {

struct Activation;
class GraphBuilder;

/// Chooses the blocks of positions that attention sees. Its parts are "index_q" and "index_k" or else
/// "index_qk", "index_q_norm" and "index_k_norm".
struct Indexer {
  int64_t heads = 0;
  int64_t head_dim = 0;
  /// The positions of a block, and the most that a token sees in whole blocks.
  int64_t block = 0;
  int64_t budget = 0;

  /// Fails unless the sizes fit each other, and so many columns can turn.
  void check(int64_t turned) const;

  /// The queries before RoPE, and the keys.
  std::pair<Activation, Activation> project(GraphBuilder& builder, const Activation& input) const;
  /// Adds what "indexed_attention" takes besides the arguments and attributes of "attention".
  void bind(GraphBuilder& builder, const Activation& queries, const Activation& keys, const Rope& rope,
            int64_t turned, std::vector<Binding>& inputs, ByName<Value>& attrs) const;
};

}  // namespace ck
