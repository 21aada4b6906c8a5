#include "model/rope.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <numbers>

#include "support/error.hpp"

namespace ck {
namespace {

constexpr double full_turn = 2 * std::numbers::pi;

double wavelength(double theta, int64_t index, int64_t frequencies) {
  return full_turn * std::pow(theta, static_cast<double>(index) / static_cast<double>(frequencies));
}

/// How much of a frequency is slowed: none at or below 0, and all at or above 1.
double llama3_share(const RopeBlend& blend, double theta, int64_t index, int64_t frequencies) {
  const double exponent = static_cast<double>(index) / static_cast<double>(frequencies);
  const double turns = blend.original_context / full_turn / std::pow(theta, exponent);
  return turns >= blend.many_turns ? 0 : (blend.many_turns - turns) / (blend.many_turns - blend.few_turns);
}

double yarn_share(const RopeBlend& blend, double theta, int64_t index, int64_t frequencies) {
  const auto index_with_turns = [&](double turns) {
    return static_cast<double>(frequencies) * std::log(blend.original_context / full_turn / turns) /
           std::log(theta);
  };
  double last_kept = index_with_turns(blend.many_turns);
  double first_slowed = index_with_turns(blend.few_turns);
  if (blend.truncate) {
    last_kept = std::floor(last_kept);
    first_slowed = std::ceil(first_slowed);
  }
  last_kept = std::max(last_kept, 0.0);
  first_slowed = std::min(first_slowed, static_cast<double>(2 * frequencies - 1));
  const double ramp = first_slowed == last_kept ? 0.001 : first_slowed - last_kept;
  return (static_cast<double>(index) - last_kept) / ramp;
}

}  // namespace

std::vector<double> RopeBlend::divisors(double theta, int64_t frequencies) const {
  const auto share_of = kind == Kind::llama3 ? llama3_share : yarn_share;
  std::vector<double> result(frequencies);
  for (int64_t i = 0; i < frequencies; ++i) {
    const double share = std::clamp(share_of(*this, theta, i, frequencies), 0.0, 1.0);
    result[i] = 1 / (1 - share + share / factor);
  }
  return result;
}

bool RopeBlend::explains(std::span<const double> given, double theta) const {
  return std::ranges::equal(given, divisors(theta, std::ssize(given)),
                            [](double a, double b) { return std::abs(a - b) <= 1e-5 * b; });
}

bool Rope::is_usable() const {
  const auto usable = [](double value) { return std::isfinite(value) && value > 0; };
  return usable(magnitude) && std::ranges::all_of(divisors, usable) &&
         std::ranges::all_of(long_divisors, usable);
}

void Rope::change_theta(double to) {
  if (to == theta) return;
  if (blend) {
    divisors = blend->divisors(to, std::ssize(divisors));
  } else if (!is_uniform(divisors)) {
    fail("rope_theta is {}, but the RoPE divisors were worked out for {}, by a rule that is not known", to,
         theta);
  }
  theta = to;
  if (!is_usable()) fail("a rope_theta of {} gives no usable frequencies", to);
}

Rope blended_rope(const RopeBlend& blend, double theta, int64_t head_dim) {
  return {.theta = theta,
          .divisors = blend.divisors(theta, head_dim / 2),
          .magnitude = blend.kind == RopeBlend::Kind::yarn ? yarn_growth(blend.factor) : 1,
          .blend = blend};
}

double yarn_growth(double factor, double weight) {
  return 1 + 0.1 * weight * std::log(std::max(factor, 1.0));
}

// The slowest frequency tells the factor, and one that is partly slowed tells the original context.
std::optional<RopeBlend> recognise_llama3(std::span<const double> divisors, double theta) {
  const auto partly = std::ranges::find_if(divisors, [&](double d) { return d > 1 && d < divisors.back(); });
  if (partly == divisors.end()) return std::nullopt;
  RopeBlend blend{.kind = RopeBlend::Kind::llama3, .factor = divisors.back(), .many_turns = 4};
  const double share = (1 - 1 / *partly) / (1 - 1 / blend.factor);
  const double turns = std::lerp(blend.many_turns, blend.few_turns, share);
  blend.original_context =
      std::round(turns * wavelength(theta, partly - divisors.begin(), std::ssize(divisors)));
  return blend.explains(divisors, theta) ? std::optional(blend) : std::nullopt;
}

bool is_uniform(std::span<const double> divisors) {
  return std::ranges::adjacent_find(divisors, std::not_equal_to()) == divisors.end();
}

int64_t scaled_window(int64_t stated, double original_context, double factor) {
  constexpr double last_position = std::numeric_limits<int32_t>::max();
  return std::max(stated,
                  static_cast<int64_t>(std::min(std::round(original_context * factor), last_position)));
}

}  // namespace ck
