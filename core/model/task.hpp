#pragma once

#include "support/error.hpp"

namespace ck {

/// What a model is opened for. Only a causal model, such as Qwen3, can serve in more than one way.
enum class Task {
  /// What its files say. For a causal model, that is to generate unless they say otherwise.
  stated,
  /// An encoder or a classifier is refused.
  generate,
  /// As stated, but a model that would generate gives vectors, or scores pairs by the logits of yes and no.
  embed,
  score,
};

/// The model cannot do the task that it was opened for.
struct WrongTask : Error {
  using Error::Error;
};

}  // namespace ck
