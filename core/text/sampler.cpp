#include "text/sampler.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <functional>
#include <limits>
#include <numbers>
#include <utility>

#include "support/error.hpp"
#include "support/split_mix.hpp"

namespace ck {
namespace {

// The compiler's portable vectors, at the width that every 64-bit CPU has.
using Floats = float __attribute__((vector_size(16)));
using Ints = int32_t __attribute__((vector_size(16)));
constexpr size_t lanes = 4;

constexpr float infinity = std::numeric_limits<float>::infinity();
constexpr double largest_float = std::numeric_limits<float>::max();
/// Tokens below 2^-40 of the best are never drawn. A million of them would hold a millionth of the mass.
constexpr int negligible_exponent = -40;

Floats load(const float* from) {
  Floats values;
  std::memcpy(&values, from, sizeof values);
  return values;
}

void store(float* to, Floats values) { std::memcpy(to, &values, sizeof values); }
Floats max(Floats a, Floats b) { return a > b ? a : b; }
float max_of(Floats v) { return std::max(std::max(v[0], v[1]), std::max(v[2], v[3])); }
float sum_of(Floats v) { return (v[0] + v[1]) + (v[2] + v[3]); }
Ints is_nan(Floats v) { return v != v; }  // NOLINT(misc-redundant-expression): only NaN differs from itself.

/// 2^x for x <= 0, within 3e-7. The last bits of std::exp2 depend on the library; these do not.
Floats power_of_two(Floats x) {
  constexpr float rounder = 0x1.8p23F;  // Adding it leaves the nearest whole number in the low bits.
  x = max(x, Floats{} - 100.0F);
  const Floats rounded = x + rounder;
  const Floats r = (x - (rounded - rounder)) * std::numbers::ln2_v<float>;
  const Floats r2 = r * r;
  const Floats high_terms = (1.0F / 24 + r * (1.0F / 120)) + r2 * (1.0F / 720);
  const Floats taylor = (1.0F + r) + r2 * ((0.5F + r * (1.0F / 6)) + r2 * high_terms);
  return taylor *
         std::bit_cast<Floats>((std::bit_cast<Ints>(rounded) - std::bit_cast<int32_t>(rounder) + 127) << 23);
}

/// The index where the running sum passes `target`, which is left with the remainder. If rounding
/// keeps the sum short, the last index with any weight.
size_t locate(std::span<const float> weights, double& target) {
  size_t last = 0;
  for (size_t i = 0; i < weights.size(); ++i) {
    if (target < weights[i]) return i;
    if (weights[i] > 0) last = i;
    target -= weights[i];
  }
  return last;
}

void check(const SamplingOptions& options) {
  if (!std::isfinite(options.temperature) || options.temperature < 0) {
    fail("temperature must be 0 or more, not {}", options.temperature);
  }
  if (options.top_k < 0) fail("top_k must be 0 or more, not {}", options.top_k);
  for (const auto& [name, value] : {std::pair{"top_p", options.top_p},
                                    {"min_p", options.min_p},
                                    {"top_h", options.top_h},
                                    {"typical_p", options.typical_p},
                                    {"epsilon_cutoff", options.epsilon_cutoff},
                                    {"eta_cutoff", options.eta_cutoff}}) {
    if (std::isnan(value) || value < 0 || value > 1) fail("{} must be from 0 to 1, not {}", name, value);
  }
  if (!std::isfinite(options.repetition_penalty) || options.repetition_penalty <= 0) {
    fail("repetition_penalty must be above 0, not {}", options.repetition_penalty);
  }
  if (!std::isfinite(options.presence_penalty + options.frequency_penalty)) {
    fail("presence_penalty and frequency_penalty must be finite");
  }
}

}  // namespace

Sampler::Sampler(const SamplingOptions& options, TokenRules rules)
    : options_(options), rules_(std::move(rules)) {
  check(options);
  if (!Shortlist::is_needed(options)) return;
  shortlisted_ = options;
  options_.top_k = 0;
  options_.top_p = 1;
  options_.min_p = 0;
}

TokenId Sampler::sample(std::span<const float> logits, std::span<const TokenId> history,
                        AnswerBounds answer) {
  if (logits.empty()) fail("there are no logits to choose from");
  logits_ = logits;
  random_ = split_mix(options_.seed, calls_++);
  const bool penalizes =
      options_.repetition_penalty != 1 || options_.presence_penalty != 0 || options_.frequency_penalty != 0;
  if (penalizes || !rules_.empty() || shortlisted_) adjust(history, answer);
  const size_t blocks = (logits.size() + block_size - 1) / block_size;
  block_maxima_.resize(blocks);
  block_masses_.resize(blocks);
  if (options_.temperature > 0) weights_.resize(blocks * block_size);

  TokenId best_id = find_best();
  if (shortlisted_) {
    shortlist_.narrow(adjusted_, logits_[best_id], *shortlisted_);
    best_id = find_best();
  }
  const float best = logits_[best_id];
  if (best == -infinity)
    fail("every logit is minus infinity{}",
         rules_.empty() ? "" : " once the model's banned tokens are left out");
  if (options_.temperature == 0 || best == infinity) return best_id;

  // top_p and min_p need no sorting: draw, and see whether the token passes. If it does not, no
  // worse token does, so draw again among the better ones. That halves the mass, on average.
  double mass = weigh(best, lowest_candidate(best));
  const double nucleus = options_.top_p < 1 ? options_.top_p * mass : largest_float;
  while (true) {
    const TokenId id = draw(mass);
    const bool passes_min_p = weights_[id] >= options_.min_p;
    if (id == best_id || (passes_min_p && mass < nucleus)) return id;
    mass = keep_better_than(id);
    if (passes_min_p && mass < nucleus) return id;
  }
}

void Sampler::adjust(std::span<const TokenId> history, AnswerBounds answer) {
  adjusted_.assign(logits_.begin(), logits_.end());
  logits_ = adjusted_;
  const int64_t last_n = options_.penalty_last_n;
  const auto recent = last_n >= 0 && last_n < std::ssize(history) ? history.last(last_n) : history;
  apply_biases(rules_, adjusted_, history, answer, penalized_);
  penalize(adjusted_, recent, options_.repetition_penalty, penalized_);
  penalize_answer(history.subspan(answer.prompt_size));
  apply_bans(rules_, adjusted_, history, answer);
}

void Sampler::penalize_answer(std::span<const TokenId> answer) {
  if (options_.presence_penalty == 0 && options_.frequency_penalty == 0) return;
  penalized_.assign(adjusted_.size(), false);
  for (const TokenId id : answer) {
    if (id < 0 || id >= std::ssize(adjusted_)) continue;
    adjusted_[id] -=
        static_cast<float>(options_.frequency_penalty + (penalized_[id] ? 0 : options_.presence_penalty));
    penalized_[id] = true;
  }
}

const float* Sampler::block(size_t index) const {
  return index + 1 < block_maxima_.size() ? &logits_[index * block_size] : last_block_.data();
}

// Fills last_block_ and block_maxima_ on the way.
TokenId Sampler::find_best() {
  last_block_.fill(-infinity);
  std::ranges::copy(logits_.subspan((block_maxima_.size() - 1) * block_size), last_block_.begin());
  Ints nan{};
  size_t best_block = 0;
  float best = -infinity;
  for (size_t index = 0; index < block_maxima_.size(); ++index) {
    const float* logits = block(index);
    Floats largest = Floats{} - infinity;
#pragma GCC unroll 8
    for (size_t i = 0; i < block_size; i += 2 * lanes) {
      const Floats a = load(logits + i);
      const Floats b = load(logits + i + lanes);
      nan |= is_nan(a) | is_nan(b);
      largest = max(largest, max(a, b));
    }
    block_maxima_[index] = max_of(largest);
    if (block_maxima_[index] > best) {
      best = block_maxima_[index];
      best_block = index;
    }
  }
  if ((nan[0] | nan[1] | nan[2] | nan[3]) != 0) {
    const auto first = std::ranges::find_if(logits_, [](float logit) { return std::isnan(logit); });
    fail("the logit of token {} is not a number", first - logits_.begin());
  }
  return static_cast<TokenId>(std::ranges::find(logits_.subspan(best_block * block_size), best) -
                              logits_.begin());
}

// Exact for top_k. For min_p it is a bound, and one that top_p rules out: its mass counts what min_p drops.
float Sampler::lowest_candidate(float best) {
  int exponent = negligible_exponent;
  if (options_.min_p > 0 && options_.top_p == 1)
    exponent = std::max(exponent, std::ilogb(options_.min_p) - 1);
  const auto lowest = static_cast<float>(
      std::max(best + options_.temperature * exponent * std::numbers::ln2, -largest_float));
  const bool limited = options_.top_k > 0 && options_.top_k < std::ssize(logits_);
  return limited ? std::max(lowest, kth_largest(options_.top_k)) : lowest;
}

// Uses weights_ as scratch space.
float Sampler::kth_largest(size_t k) {
  const auto select = [&](std::vector<float>::iterator end) {
    const auto kth = weights_.begin() + static_cast<ptrdiff_t>(k - 1);
    std::nth_element(weights_.begin(), kth, end, std::greater{});
    return *kth;
  };
  // At least k logits reach the k-th largest of the blocks' maxima.
  const float bound =
      k <= block_maxima_.size() ? select(std::ranges::copy(block_maxima_, weights_.begin()).out) : -infinity;
  auto end = weights_.begin();
  for (size_t index = 0; index < block_maxima_.size(); ++index) {
    if (block_maxima_[index] < bound) continue;
    end = std::copy_if(block(index), block(index) + block_size, end,
                       [&](float logit) { return logit >= bound; });
  }
  return select(end);
}

// Fills weights_ and block_masses_ for the logits from `lowest` up, and returns their mass.
double Sampler::weigh(float best, float lowest) {
  const auto scale = static_cast<float>(std::min(std::numbers::log2e / options_.temperature, largest_float));
  double mass = 0;
  for (size_t index = 0; index < block_maxima_.size(); ++index) {
    block_masses_[index] = 0;
    if (block_maxima_[index] < lowest) continue;
    const float* logits = block(index);
    float* weights = &weights_[index * block_size];
    Floats sum{};
    for (size_t i = 0; i < block_size; i += lanes) {
      const Floats logit = load(logits + i);
      const Floats weight = logit >= lowest ? power_of_two((logit - best) * scale) : Floats{};
      store(weights + i, weight);
      sum += weight;
    }
    block_masses_[index] = sum_of(sum);
    mass += block_masses_[index];
  }
  return mass;
}

TokenId Sampler::draw(double mass) {
  double target = next_uniform() * mass;
  const size_t first = locate(block_masses_, target) * block_size;
  return static_cast<TokenId>(first + locate(std::span(weights_).subspan(first, block_size), target));
}

// Of equal logits the lower id is better. Returns the mass that is left.
double Sampler::keep_better_than(TokenId id) {
  const float bar = logits_[id];
  double mass = 0;
  for (size_t index = 0; index < block_maxima_.size(); ++index) {
    if (block_maxima_[index] < bar) block_masses_[index] = 0;
    if (block_masses_[index] == 0) continue;
    const float* logits = block(index);
    float* weights = &weights_[index * block_size];
    Floats sum{};
    for (size_t i = 0; i < block_size; i += lanes) {
      const Floats logit = load(logits + i);
      const Ints ids = Ints{0, 1, 2, 3} + static_cast<TokenId>(index * block_size + i);
      const Floats weight = ((logit > bar) | ((logit == bar) & (ids < id))) ? load(weights + i) : Floats{};
      store(weights + i, weight);
      sum += weight;
    }
    block_masses_[index] = sum_of(sum);
    mass += block_masses_[index];
  }
  return mass;
}

// From 0 up to 1. A second draw for one token is derived from the first.
double Sampler::next_uniform() {
  return static_cast<double>(std::exchange(random_, split_mix(random_, 0)) >> 11) * 0x1p-53;
}

}  // namespace ck
