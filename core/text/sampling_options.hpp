#pragma once

#include <cstdint>

namespace ck {

/// These mean what they do in transformers, and apply in its order: the penalty, the temperature, top_h,
/// top_k, top_p, min_p, typical_p, and the two cutoffs.
struct SamplingOptions {
  double temperature = 0;  ///< 0 takes the first of the largest logits.
  int64_t top_k = 0;       ///< 0 keeps all.
  double top_p = 1;
  double min_p = 0;
  double top_h = 0;  ///< 0 keeps all.
  double typical_p = 1;
  double epsilon_cutoff = 0;
  double eta_cutoff = 0;
  double repetition_penalty = 1;
  /// How many of the last tokens the penalty looks at, as in llama.cpp. -1 is all of them.
  int64_t penalty_last_n = -1;
  uint64_t seed = 0;
  /// As OpenAI has them: taken from the logit of a token of the answer once, and for each time it has come.
  double presence_penalty = 0;
  double frequency_penalty = 0;
};

}  // namespace ck
