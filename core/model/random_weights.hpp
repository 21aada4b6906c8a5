#pragma once

#include <cstdint>

#include "ir/weight_source.hpp"

namespace ck {

/// Stands in for a checkpoint. A value depends on the seed, the buffer's name and shape, and the
/// element's index; it is then rounded to the buffer's dtype. One that nothing is rounded to, or only by a
/// slow search, gets random codes of the same spread.
class RandomWeights final : public WeightSource {
 public:
  explicit RandomWeights(uint64_t seed) : seed_(seed) {}

  void check(const Buffer& weight, const Shape& shape) const override;
  RowReader open(const Buffer& weight, const Shape& shape) const override;
  bool reads_in_place(const Buffer& /*weight*/) const override { return true; }

 private:
  uint64_t seed_;
};

}  // namespace ck
