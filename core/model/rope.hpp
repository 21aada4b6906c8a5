// The frequencies of rotary position embeddings, with each kind of scaling reduced to one divisor for each.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace ck {

/// Scaling that keeps the fast frequencies and slows the others. Which are which depends on theta.
struct RopeBlend {
  /// Between the two ends, Llama 3's blend is linear in the turns, and YaRN's in the frequency's index.
  enum class Kind { llama3, yarn };

  Kind kind = Kind::yarn;
  double factor = 1;
  double original_context = 0;
  /// Frequencies that turn more often than the first within the original context are kept, and those
  /// that turn less often than the second are slowed by the whole factor.
  double many_turns = 32;
  double few_turns = 1;
  /// YaRN rounds the ends of its blend to whole indices.
  bool truncate = true;

  std::vector<double> divisors(double theta, int64_t frequencies) const;
  /// Whether `given` are its divisors at `theta`, but for rounding to fp32.
  bool explains(std::span<const double> given, double theta) const;
  bool operator==(const RopeBlend&) const = default;
};

/// Frequency i is theta^(-2i / columns) / divisors[i].
struct Rope {
  /// The divisor of a frequency that does not turn at all, as GGUF files have it.
  static constexpr double still = 1e30;

  double theta = 0;
  /// Empty for no scaling.
  std::vector<double> divisors;
  /// Multiplies cos and sin.
  double magnitude = 1;
  /// What gave the divisors, if they differ from each other and it is known.
  std::optional<RopeBlend> blend;
  /// So many of each head's first columns turn. 0 for all.
  int64_t columns = 0;
  /// LongRoPE: all positions of a text of more than `long_from` tokens have these divisors instead.
  std::vector<double> long_divisors;
  int64_t long_from = 0;

  /// Whether the divisors and the magnitude are finite and above 0.
  bool is_usable() const;
  /// The divisors follow. Fails if they may depend on theta, and it is not known how.
  void change_theta(double to);
  bool operator==(const Rope&) const = default;
};

Rope blended_rope(const RopeBlend& blend, double theta, int64_t head_dim);
/// YaRN's magnitude.
double yarn_growth(double factor, double weight = 1);
/// Llama 3's scaling with its usual turns, if that is what gave `divisors`.
std::optional<RopeBlend> recognise_llama3(std::span<const double> divisors, double theta);
/// Whether they all are equal, as in linear scaling, and so hold for any theta.
bool is_uniform(std::span<const double> divisors);
/// The positions that a model takes once scaled. The window that it states is often still the original one.
int64_t scaled_window(int64_t stated, double original_context, double factor);

}  // namespace ck
