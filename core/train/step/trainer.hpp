#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "ir/weight_source.hpp"
#include "runtime/runner.hpp"
#include "train/step/step_planner.hpp"

namespace ck {

class ParameterStore;

/// Sequences side by side. Each starts where a position is 0. The lists have one length.
struct Batch {
  static constexpr int32_t no_label = -1;

  std::vector<int32_t> tokens;
  std::vector<int32_t> positions;
  /// The token that should follow each one.
  std::vector<int32_t> labels;
  /// Each row's masks follow from its key. Only dropout needs them.
  std::vector<int32_t> keys;
};

struct AdamW {
  double beta1 = 0.9;
  double beta2 = 0.999;
  double eps = 1e-8;
  /// For matrices. Biases and norm weights do not decay.
  double weight_decay = 0;
};

struct TrainerOptions {
  /// The length of the longest batch. Each length gets a plan when it first comes.
  int64_t tokens = 1;
  /// 0 asks for the default count.
  int threads = 0;
  BackwardOptions backward;
  AdamW adamw;
};

/// A weight that is being trained. All four arrays are row-major, in the weight's own shape.
struct Parameter {
  Buffer weight;
  Shape shape;
  /// The master copy.
  std::span<float> values;
  std::span<float> gradient;
  /// AdamW's moments.
  std::span<float> mean;
  std::span<float> variance;
};

/// The arithmetic of training a decoder: gradients, and updates of the weights.
class Trainer {
 public:
  /// Gets each run of the gradients as soon as a backward pass is done with it.
  using GradientsReady = std::function<void(std::span<float>)>;

  /// `forward` gives the precision: products with a bf16 weight use a rounded copy of its master.
  Trainer(Graph forward, const WeightSource& weights, BackendSet backends, TrainerOptions options);
  ~Trainer();

  std::span<const Parameter> parameters() const;
  /// Call it after writing to the parameters' values.
  void values_changed();

  /// Adds `share` times the gradient of each labelled token's loss. Returns the sum of those losses,
  /// times `share`.
  double accumulate(const Batch& batch, double share, const GradientsReady& ready = {});
  /// The sum of the labelled tokens' losses. It changes nothing.
  double evaluate(const Batch& batch);

  /// The L2 norm of all gradients together.
  double gradient_norm();
  /// Applies the gradients times `factor`, and clears them. `earlier_updates` is 0 the first time.
  void update(int64_t earlier_updates, double learning_rate, double factor);

  int threads() const { return runner_.threads(); }
  /// That of the longest batch.
  const Plan& backward_plan() const { return backward_->plan(); }
  /// From now on every run is added to `profile`, unless that is null.
  void profile_into(Profile* profile) { runner_.profile_into(profile); }

 private:
  std::shared_ptr<Program> bind(const std::string& name, Plan planned);
  /// Filled with the batch.
  std::shared_ptr<Program> program_for(const Batch& batch, double share, bool with_gradients);

  TrainerOptions options_;
  StepPlanner planner_;
  std::unique_ptr<ParameterStore> store_;
  Runner runner_;
  /// All but the first are made on first use.
  std::shared_ptr<Program> backward_, squares_, update_;
};

}  // namespace ck
