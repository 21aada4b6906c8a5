#pragma once

#include <cstdint>
#include <optional>

#include "ir/weight_source.hpp"
#include "model/family.hpp"

namespace ck {

/// The weights with which transformers starts a new model: normal matrices, ones for norms and zeros for
/// biases. The numbers come from our own generator.
class InitialWeights final : public WeightSource {
 public:
  struct Options {
    uint64_t seed = 0;
    double deviation = 0.02;
    /// Their tables of parts say which matrices the two values below apply to.
    Families families;
    int64_t layers = 1;
    std::optional<int64_t> padding_row;
  };

  explicit InitialWeights(Options options) : options_(options) {}

  void check(const Buffer& weight, const Shape& shape) const override;
  RowReader open(const Buffer& weight, const Shape& shape) const override;

 private:
  Options options_;
};

}  // namespace ck
