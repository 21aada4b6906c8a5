#include "grammar/numbers.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <string_view>

namespace ck::grammar {
namespace {

constexpr int max_digits = 17;
constexpr int highest_plain_place = max_digits - 2;
constexpr int lowest_plain_place = -21;
constexpr int max_exponent_digits = 3;

constexpr std::array<uint64_t, max_digits + 1> powers_of_ten = [] {
  std::array<uint64_t, max_digits + 1> powers{1};
  for (size_t i = 1; i < powers.size(); ++i) powers[i] = 10 * powers[i - 1];
  return powers;
}();

/// The least double that is no less, or infinity.
double rounded_up(long double bound) {
  constexpr long double largest = std::numeric_limits<double>::max();
  const auto nearest = static_cast<double>(std::clamp(bound, -largest, largest));
  return nearest >= bound ? nearest : std::nextafter(nearest, std::numeric_limits<double>::infinity());
}

}  // namespace

Integer::Integer(Interval interval, std::optional<int64_t> multiple_of) : step_(multiple_of.value_or(1)) {
  // Validators may divide as doubles.
  const auto limit = static_cast<long double>(multiple_of ? int64_t{1} << 53 : largest);
  const long double low = std::max(std::ceil(interval.low), -limit);
  const long double high = std::min(std::floor(interval.high), limit);
  if (low > high) return;
  low_ = static_cast<int64_t>(low);
  high_ = static_cast<int64_t>(high);
}

bool Integer::has(bool negative, uint64_t first, uint64_t last) const {
  const int64_t low = negative ? std::max<int64_t>(-high_, 1) : std::max<int64_t>(low_, 0);
  const int64_t high = negative ? -low_ : high_;
  if (low > high) return false;
  return std::min<uint64_t>(last, high) / step_ * step_ >= std::max<uint64_t>(first, low);
}

Prospect Integer::read(State& state, uint8_t byte) const {
  if (byte == '-' && !state.magnitude && !state.negative) {
    state.negative = true;
    return {has(true, 1, largest)};
  }
  if (byte < '0' || byte > '9') return {};
  const uint64_t magnitude = 10 * state.magnitude.value_or(0) + (byte - '0');
  state.magnitude = magnitude;
  Prospect prospect{.ends = has(state.negative, magnitude, magnitude)};
  for (uint64_t first = magnitude, count = 1; first > 0 && first <= largest / 10 && !prospect.goes_on;) {
    first *= 10;
    count *= 10;
    prospect.goes_on = has(state.negative, first, first + count - 1);
  }
  return prospect;
}

// Rounding keeps order, so a text between the shortest spellings of two doubles is read as one between them.
Decimal::Decimal(Interval interval) : zero_(interval.holds(0)) {
  const double low = rounded_up(interval.low);
  const double high = -rounded_up(-interval.high);
  positive_ = magnitudes(low, high);
  negative_ = magnitudes(-high, -low);
}

Decimal::Scientific Decimal::scientific(double magnitude) {
  std::array<char, 32> buffer{};
  const char* end = std::to_chars(buffer.begin(), buffer.end(), magnitude, std::chars_format::scientific).ptr;
  Scientific number{};
  int digits = 0;
  const char* at = buffer.data();
  for (; *at != 'e'; ++at) {
    if (*at != '.') number.mantissa += (*at - '0') * powers_of_ten[max_digits - ++digits];
  }
  std::from_chars(at + (at[1] == '+' ? 2 : 1), end, number.place);
  return number;
}

std::optional<Decimal::Magnitudes> Decimal::magnitudes(double low, double high) {
  low = std::max(low, std::numeric_limits<double>::min());
  if (low > high) return std::nullopt;
  return Magnitudes{scientific(low), scientific(high)};
}

// The syntax alone. Only a mantissa from 1 to 10 takes an exponent.
bool Decimal::append(State& state, char byte) {
  using enum Part;
  const Part part = state.part;
  const auto enter = [&](Part next, bool legal) { return state.part = next, legal; };
  if ((byte == '-' || byte == '+') && part == e) {
    state.negative_exponent = byte == '-';
    return enter(exponent_sign, true);
  }
  if (byte == '-') {
    state.negative = true;
    return enter(minus, part == start);
  }
  if (byte == '.') return enter(point, part == whole);
  if (byte == 'e' || byte == 'E')
    return enter(e, (part == whole || part == fraction) && state.digits > 0 && state.place == 0);
  if (byte < '0' || byte > '9') return false;
  if (part >= e) {
    state.exponent = static_cast<int16_t>(10 * state.exponent + (byte - '0'));
    return enter(exponent, ++state.exponent_digits <= max_exponent_digits);
  }
  if (part == whole && (state.digits == 0 || ++state.place > highest_plain_place)) return false;
  if (part >= point && state.digits == 0 && --state.place < lowest_plain_place) return false;
  state.mantissa = 10 * state.mantissa + (byte - '0');
  if (state.mantissa > 0) ++state.digits;
  return enter(part <= whole ? whole : fraction, state.digits <= max_digits);
}

Decimal::Places Decimal::places(const State& state, bool growing) const {
  const std::optional<Magnitudes>& side = state.negative ? negative_ : positive_;
  if (!side) return {1, 0};
  const auto [low, high] = *side;
  if (state.digits == 0) return {low.place, high.place};
  const uint64_t scale = powers_of_ten[max_digits - state.digits];
  const uint64_t least = state.mantissa * scale;
  const uint64_t most = growing ? least + scale - 1 : least;
  return {low.place + (most < low.mantissa ? 1 : 0), high.place - (least > high.mantissa ? 1 : 0)};
}

bool Decimal::is_viable(const State& state) const {
  const Places open = places(state, state.part < Part::e);
  if (open.first > open.last) return state.digits == 0 && zero_ && !state.negative;
  if (state.part == Part::minus || state.part == Part::e) return true;
  if (state.part > Part::e) {
    const Places wanted = state.negative_exponent ? Places{-open.last, -open.first} : open;
    for (int more = 0; more <= max_exponent_digits - state.exponent_digits; ++more) {
      const auto scale = static_cast<int>(powers_of_ten[more]);
      if (wanted.meet(state.exponent * scale, (state.exponent + 1) * scale - 1)) return true;
    }
    return false;
  }
  if (state.digits == 0)
    return zero_ || (state.place > lowest_plain_place && open.meet(lowest_plain_place, state.place - 1));
  if (open.meet(state.place, state.part == Part::whole ? highest_plain_place : state.place)) return true;
  // Under a maximum of 1, a model that writes "8" does not mean 8e-1. So only where plain numbers are
  // unusual may a mantissa rely on an exponent to come.
  const Magnitudes& side = state.negative ? *negative_ : *positive_;
  return state.place == 0 && (side.high.place < -4 || side.low.place > highest_plain_place);
}

bool Decimal::is_whole(const State& state) const {
  if (state.part != Part::fraction && state.part != Part::exponent) return false;
  const int place = state.place + (state.negative_exponent ? -state.exponent : state.exponent);
  return state.digits == 0 ? zero_ : places(state, false).meet(place, place);
}

Prospect Decimal::read(State& state, uint8_t byte) const {
  const auto moves = [&](State& moved, char next) { return append(moved, next) && is_viable(moved); };
  if (!moves(state, static_cast<char>(byte))) return {};
  if (!is_whole(state)) return {.goes_on = true};
  const auto may_follow = [&](char next) {
    State copy = state;
    return moves(copy, next);
  };
  return {std::ranges::any_of(std::string_view("0123456789e"), may_follow), true};
}

}  // namespace ck::grammar
