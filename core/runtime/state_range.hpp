// State in fp16 has half the size, and suits nearly every model. This is how the others are found out.
#pragma once

#include <atomic>
#include <span>

#include "ops/registry.hpp"

namespace ck {

/// Whether state of this dtype has fp16's range: a quantised block's scale is fp16 too.
inline bool is_narrow(DType dtype) { return dtype == DType::fp16 || is_quantized(dtype); }

/// The largest magnitude among the values that were stored in a buffer, before they were rounded.
class Peak {
 public:
  /// Any number of threads may call it at once.
  void note(std::span<const float> values);
  /// Whether the largest overflows, or is so small that all lose their precision.
  bool is_beyond_fp16() const;

 private:
  std::atomic<float> largest_ = 0;
};

/// The graph with `dtype` for each state buffer in which an op stores one of its inputs.
Graph with_kv_dtype(Graph graph, DType dtype, const OpRegistry& ops);

}  // namespace ck
