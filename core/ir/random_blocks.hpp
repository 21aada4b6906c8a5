// Quantised weights without a quantiser: any bytes are a valid block, once its factors are set.
#pragma once

#include <cstddef>
#include <cstdint>

#include "ir/dtype.hpp"

namespace ck {

/// Rounds both as the dtype must; one without minimums ignores the second. No weight is left a NaN.
void set_block_factors(DType dtype, std::byte* block, float scale, float minimum);

/// Blocks of random bytes whose weights have about a mean of 0 and a given deviation.
class RandomBlocks {
 public:
  RandomBlocks(DType dtype, float deviation);

  float scale() const { return scale_; }
  /// Writes the blocks from `first` on. Each depends on the seed and on its index.
  void write(uint64_t seed, int64_t first, int64_t count, std::byte* out) const;

 private:
  DType dtype_;
  float scale_ = 1;
  float minimum_ = 0;
};

}  // namespace ck
