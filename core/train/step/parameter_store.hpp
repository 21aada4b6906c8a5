#pragma once

#include "plan/plan.hpp"
#include "runtime/pages.hpp"
#include "train/step/trainer.hpp"

namespace ck {

/// The memory that lasts through training: frozen weights, and the five arrays of each trained one.
class ParameterStore {
 public:
  /// Fails, before it allocates, unless all of this fits in memory beside the plan's activations.
  ParameterStore(const Plan& backward, const WeightSource& source, int threads);

  /// The memory that must be available for that.
  static int64_t bytes_needed(const Plan& backward, int threads);

  /// In the order in which the backward pass finishes their gradients.
  std::span<const Parameter> parameters() const { return parameters_; }
  /// Runs of gradients that lie together, in that order.
  std::span<const std::span<float>> buckets() const { return buckets_; }
  /// All of them, with zeros between.
  std::span<float> gradients() const { return gradients_; }
  /// By its name in the backward graph or in one of the optimiser's.
  std::byte* find(const std::string& buffer) const { return addresses_.at(buffer); }

  /// Makes the bf16 copies anew.
  void round_values() const;

 private:
  void place_parameters(const Plan& backward, int64_t elements);
  void load(const Plan& backward, const WeightSource& source, int threads);

  Pages trained_;
  /// Of frozen weights, and of those that are trained in bf16.
  Pages working_copies_;
  std::span<float> gradients_;
  std::vector<Parameter> parameters_;
  std::vector<std::span<float>> buckets_;
  ByName<std::byte*> addresses_;
};

}  // namespace ck
