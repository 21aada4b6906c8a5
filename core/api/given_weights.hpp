#pragma once

#include <memory>

#include "ir/weight_source.hpp"

namespace ck::api {

/// Weights that a caller has handed over, in front of those of a checkpoint.
class GivenWeights : public WeightSource {
 public:
  using Tensors = ByName<std::shared_ptr<const Tensor>>;

  /// `others` may be null.
  GivenWeights(Tensors given, std::shared_ptr<const WeightSource> others)
      : given_(std::move(given)), others_(std::move(others)) {}

  void check(const Buffer& weight, const Shape& shape) const override;
  RowReader open(const Buffer& weight, const Shape& shape) const override;
  bool reads_in_place(const Buffer& weight) const override {
    return !given_.contains(weight.name) && others_ && others_->reads_in_place(weight);
  }
  bool converts(const Buffer& weight) const override {
    const auto found = given_.find(weight.name);
    if (found != given_.end()) return found->second->dtype != weight.dtype;
    return others_ && others_->converts(weight);
  }

 private:
  Tensors given_;
  std::shared_ptr<const WeightSource> others_;
};

}  // namespace ck::api
