// The lexemes of numbers. Both have few digits, so that a model cannot run on in one.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>

#include "grammar/lexeme.hpp"

namespace ck::grammar {

/// A long double holds every 64-bit integer and every double.
struct Interval {
  long double low = -std::numeric_limits<long double>::infinity();
  long double high = std::numeric_limits<long double>::infinity();

  Interval and_also(Interval other) const { return {std::max(low, other.low), std::min(high, other.high)}; }
  bool holds(long double number) const { return low <= number && number <= high; }
};

/// A number with neither fraction nor exponent, that fits 64 bits.
class Integer {
 public:
  struct State {
    std::optional<uint64_t> magnitude;
    bool negative = false;

    bool operator==(const State&) const = default;
  };

  explicit Integer(Interval interval, std::optional<int64_t> multiple_of);

  bool is_possible() const { return has(false, 0, largest) || has(true, 1, largest); }
  static Prospect start(State&) { return {.goes_on = true}; }
  Prospect read(State& state, uint8_t byte) const;

 private:
  static constexpr int64_t largest = std::numeric_limits<int64_t>::max();

  /// Whether one of these magnitudes is allowed.
  bool has(bool negative, uint64_t first, uint64_t last) const;

  int64_t low_ = 1, high_ = 0;
  uint64_t step_;
};

/// A number with a fraction or an exponent, that lies in the interval when it is read as a double.
class Decimal {
 public:
  enum class Part : uint8_t { start, minus, whole, point, fraction, e, exponent_sign, exponent };
  struct State {
    uint64_t mantissa = 0;
    int16_t place = 0;  ///< The power of ten of its first digit. While it has none, that of the last zero.
    int16_t exponent = 0;
    uint8_t digits = 0, exponent_digits = 0;
    Part part = Part::start;
    bool negative = false, negative_exponent = false;

    bool operator==(const State&) const = default;
  };

  explicit Decimal(Interval interval);

  bool is_possible() const { return zero_ || positive_ || negative_; }
  static Prospect start(State&) { return {.goes_on = true}; }
  Prospect read(State& state, uint8_t byte) const;

 private:
  /// 17 digits, and the power of ten of the first.
  struct Scientific {
    uint64_t mantissa;
    int place;
  };
  struct Magnitudes {
    Scientific low, high;
  };
  struct Places {
    int first, last;

    bool meet(int from, int to) const { return first <= last && first <= to && from <= last; }
  };

  static Scientific scientific(double magnitude);
  static std::optional<Magnitudes> magnitudes(double low, double high);
  static bool append(State& state, char byte);
  /// Where the first digit could stand. With `growing`, more digits may follow.
  Places places(const State& state, bool growing) const;
  bool is_viable(const State& state) const;
  bool is_whole(const State& state) const;

  std::optional<Magnitudes> positive_, negative_;
  bool zero_;
};

}  // namespace ck::grammar
