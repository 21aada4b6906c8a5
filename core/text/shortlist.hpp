#pragma once

#include <span>
#include <vector>

#include "text/sampling_options.hpp"
#include "text/token.hpp"

namespace ck {

/// Applies a sampler's filters one after the other, to a sorted list of tokens. Those that go by entropy
/// need that; top_k, top_p and min_p alone do not, and the sampler is faster without it.
class Shortlist {
 public:
  static bool is_needed(const SamplingOptions& options);

  /// Sets the logits of the tokens that are dropped to minus infinity. `best` is the largest.
  void narrow(std::span<float> logits, float best, const SamplingOptions& options);

 private:
  struct Candidate {
    TokenId id;
    float logit;
    double probability;
  };

  void keep_first(size_t count);
  void keep_at_least(double probability);
  void keep_top_h(double share);
  void keep_top_p(double mass);
  void keep_typical(double mass);
  void normalize();
  double entropy() const;

  /// Likeliest first. Their probabilities add up to 1.
  std::vector<Candidate> candidates_;
};

}  // namespace ck
