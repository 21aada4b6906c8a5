#include "text/shortlist.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace ck {
namespace {

constexpr size_t top_h_candidates = 100;
/// Of the best token's probability, as a natural logarithm: about 2^-40.
constexpr double negligible_log_share = -27.7;

}  // namespace

bool Shortlist::is_needed(const SamplingOptions& options) {
  return options.temperature > 0 &&
         (options.top_h > 0 || options.typical_p < 1 || options.epsilon_cutoff > 0 || options.eta_cutoff > 0);
}

void Shortlist::narrow(std::span<float> logits, float best, const SamplingOptions& options) {
  const auto log_share = [&](float logit) { return (double{logit} - best) / options.temperature; };
  const auto is_likelier = [](const Candidate& a, const Candidate& b) {
    return a.logit != b.logit ? a.logit > b.logit : a.id < b.id;
  };
  candidates_.clear();
  candidates_.reserve(logits.size());
  if (!std::isfinite(best)) return;
  for (TokenId id = 0; id < std::ssize(logits); ++id) {
    if (log_share(logits[id]) > negligible_log_share) candidates_.push_back({id, logits[id], 0});
  }
  // top_h looks at its candidates before top_k has cut them. Only what either may keep is sorted.
  const size_t wanted = options.top_h > 0 ? top_h_candidates : options.top_k;
  const auto keep_ties_with = [&](size_t rank) {
    if (rank == 0 || rank >= candidates_.size()) return;
    std::ranges::nth_element(candidates_, candidates_.begin() + static_cast<ptrdiff_t>(rank - 1),
                             is_likelier);
    const float last = candidates_[rank - 1].logit;
    std::erase_if(candidates_, [&](const Candidate& candidate) { return candidate.logit < last; });
  };
  keep_ties_with(wanted);
  std::ranges::sort(candidates_, is_likelier);
  for (Candidate& candidate : candidates_) candidate.probability = std::exp(log_share(candidate.logit));
  normalize();

  if (options.top_h > 0) keep_top_h(options.top_h);
  if (options.top_k > 0 && options.top_k < std::ssize(candidates_)) {
    keep_at_least(candidates_[options.top_k - 1].probability);
  }
  if (options.top_p < 1) keep_top_p(options.top_p);
  keep_at_least(options.min_p * candidates_.front().probability);
  if (options.typical_p < 1) {
    keep_typical(options.typical_p);
    std::ranges::sort(candidates_, is_likelier);
  }
  keep_at_least(options.epsilon_cutoff);
  if (const double eta = options.eta_cutoff; eta > 0) {
    keep_at_least(std::min(eta, std::sqrt(eta) * std::exp(-entropy())));
  }

  std::ranges::fill(logits, -std::numeric_limits<float>::infinity());
  for (const Candidate& candidate : candidates_) logits[candidate.id] = candidate.logit;
}

// One token always stays.
void Shortlist::keep_first(size_t count) {
  candidates_.resize(std::clamp<size_t>(count, 1, candidates_.size()));
  normalize();
}

void Shortlist::keep_at_least(double probability) {
  const double least = std::min(probability, candidates_.front().probability);
  keep_first(std::ranges::count_if(candidates_, [&](const Candidate& c) { return c.probability >= least; }));
}

// The likeliest tokens whose terms stay within that share of the entropy.
void Shortlist::keep_top_h(double share) {
  keep_first(top_h_candidates);
  const double most = share * entropy();
  double sum = 0;
  size_t count = 0;
  for (const Candidate& candidate : candidates_) {
    sum -= candidate.probability * std::log(candidate.probability);
    if (sum <= most) ++count;
  }
  keep_first(count);
}

void Shortlist::keep_top_p(double mass) {
  size_t count = 0;
  for (double sum = 0; sum < mass && count < candidates_.size(); ++count) {
    sum += candidates_[count].probability;
  }
  keep_first(count);
}

// The tokens whose surprise is nearest to the entropy, and any that tie with the last. It leaves them in
// that order.
void Shortlist::keep_typical(double mass) {
  const auto distance = [expected = entropy()](const Candidate& candidate) {
    return std::abs(-std::log(candidate.probability) - expected);
  };
  std::ranges::sort(candidates_, {}, distance);
  size_t last = 0;
  for (double sum = candidates_[0].probability; sum < mass && last + 1 < candidates_.size();) {
    sum += candidates_[++last].probability;
  }
  const double farthest = distance(candidates_[last]);
  keep_first(std::ranges::count_if(candidates_, [&](const Candidate& c) { return distance(c) <= farthest; }));
}

void Shortlist::normalize() {
  double sum = 0;
  for (const Candidate& candidate : candidates_) sum += candidate.probability;
  for (Candidate& candidate : candidates_) candidate.probability /= sum;
}

double Shortlist::entropy() const {
  double sum = 0;
  for (const Candidate& candidate : candidates_)
    sum -= candidate.probability * std::log(candidate.probability);
  return sum;
}

}  // namespace ck
