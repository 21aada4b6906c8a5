// llama.cpp's mixes of dtypes: a main one, and more bits for the matrices whose errors matter most.
#pragma once

#include "ir/graph.hpp"

namespace ck {

/// Tells the matrices apart by the names that the blocks give them, such as `layers.3.down.weight`. One with
/// another name has the main dtype.
class Mix {
 public:
  /// `main` is quantised. The graph must outlive this, and keep its buffers.
  Mix(const Graph& graph, DType main);

  /// For a matrix that is no alias. Where its rows are not whole blocks of 256, that is one with blocks
  /// of 32.
  DType dtype_of(const Buffer& matrix, bool is_head) const;
  /// Whether llama.cpp would quantise it.
  static bool takes(const Buffer& matrix);

 private:
  DType wanted_for(const Buffer& matrix) const;
  DType of_values(const Buffer& matrix) const;
  DType by_depth(int64_t index, int64_t count) const;

  const Graph& graph_;
  DType main_;
  int64_t layers_ = 0;
  bool has_eight_experts_ = false;
  bool has_grouped_queries_ = false;
  bool has_own_head_ = false;
  /// The matrices that make values, in the order of their layers.
  std::vector<const Buffer*> values_;
};

}  // namespace ck
