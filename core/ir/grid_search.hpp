// Finds, for runs of weights, the evenly spaced levels that stand for them best.
//
// A trial rounds a run to some grid. For those codes, least squares gives the best step and minimum. They are
// rounded to what the block can store, and the error of that follows from three sums. The best trial wins,
// and is then tried again from where it ended. Four runs are searched at once, each in a lane, so no sum
// crosses lanes and the bits are the same on every machine.
#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace ck::grid_search {

inline constexpr int lanes = 4;
using Lanes [[gnu::vector_size(lanes * sizeof(float))]] = float;

inline Lanes all(float value) { return Lanes{} + value; }
inline Lanes lesser(Lanes a, Lanes b) { return a < b ? a : b; }
inline Lanes greater(Lanes a, Lanes b) { return a > b ? a : b; }
inline Lanes magnitude(Lanes a) { return greater(a, -a); }
/// For a divisor that is too small for any block to store, 0.
inline Lanes quotient(Lanes a, Lanes b) { return magnitude(b) > 1e-20F ? a / b : Lanes{}; }

struct Range {
  float lowest;
  float highest;

  /// Floats around the addend have no fraction.
  Lanes nearest(Lanes value) const {
    constexpr float addend = 0x1.8p23F;
    return lesser(greater(value, all(lowest)), all(highest)) + addend - addend;
  }
};

/// A weight is step * code - minimum.
struct Grid {
  Lanes step{};
  Lanes minimum{};
};

/// How far inside the ends of the codes a trial puts a run's ends, in steps. Below 0, it clips them.
struct Trial {
  float low = 0;
  float high = 0;
};

struct Format {
  /// They start at 0 if there is a minimum.
  Range codes;
  std::span<const Trial> trials;

  bool has_minimum() const { return codes.lowest == 0; }
};

/// A block of several runs stores their steps and minimums as small multiples of these. 0 allows any value.
struct Units {
  float step = 0;
  float minimum = 0;
  Range multiples{};

  Lanes round(Lanes value, float unit) const {
    return unit == 0 ? value : multiples.nearest(value * (1 / unit)) * unit;
  }
};

template <int length>
class Runs {
 public:
  Runs() = default;

  /// Takes `count` runs that follow one another. `importance` weighs each value's squared error, or is null.
  Runs(const float* values, const float* importance, int count) {
    for (int lane = 0; lane < count; ++lane) {
      for (int i = 0; i < length; ++i) {
        values_[i][lane] = values[lane * length + i];
        weights_[i][lane] = importance == nullptr ? 1 : importance[lane * length + i];
      }
    }
    for (int i = 0; i < length; ++i) {
      lowest_ = lesser(lowest_, values_[i]);
      highest_ = greater(highest_, values_[i]);
      weight_sum_ += weights_[i];
      value_sum_ += weights_[i] * values_[i];
    }
  }

  /// Without a minimum, the value farthest from 0 goes to the low end, which has one code more.
  Grid grid_for(const Format& format, Trial trial) const {
    if (!format.has_minimum())
      return {(highest_ > -lowest_ ? highest_ : lowest_) * (1 / (format.codes.lowest + trial.low))};
    const Lanes step = (highest_ - lowest_) * (1 / (format.codes.highest - trial.low - trial.high));
    return {step, step * trial.low - lowest_};
  }

  Grid best_grid(const Format& format, const Units& units) const {
    Fit best{.error = all(__builtin_inff())};
    const auto attempt = [&](const Grid& grid) {
      const Fit fit = refit(format, units, grid);
      const auto wins = fit.error < best.error;
      best = {{wins ? fit.grid.step : best.grid.step, wins ? fit.grid.minimum : best.grid.minimum},
              wins ? fit.error : best.error};
    };
    for (const Trial trial : format.trials) attempt(grid_for(format, trial));
    attempt(best.grid);
    return best.grid;
  }

  /// Writes the codes of `count` runs, counted from the lowest.
  void write_codes(const Format& format, const Grid& grid, int count, uint8_t* codes) const {
    using Integers [[gnu::vector_size(sizeof(Lanes))]] = int32_t;
    const Lanes factor = quotient(all(1), grid.step);
    for (int i = 0; i < length; ++i) {
      const Lanes code = format.codes.nearest((values_[i] + grid.minimum) * factor) - format.codes.lowest;
      const auto whole = __builtin_convertvector(code, Integers);
      for (int lane = 0; lane < count; ++lane) codes[lane * length + i] = static_cast<uint8_t>(whole[lane]);
    }
  }

 private:
  struct Fit {
    Grid grid;
    /// Less a term that is the same for every grid.
    Lanes error;
  };

  Fit refit(const Format& format, const Units& units, const Grid& start) const {
    const Range range = format.codes;
    const Lanes factor = quotient(all(1), start.step);
    Lanes codes{};
    Lanes squares{};
    Lanes products{};
#pragma GCC unroll 4
    for (int i = 0; i < length; ++i) {
      const Lanes code = range.nearest((values_[i] + start.minimum) * factor);
      const Lanes weighted = weights_[i] * code;
      codes += weighted;
      squares += weighted * code;
      products += weighted * values_[i];
    }
    if (!format.has_minimum()) {
      const Lanes step = units.round(quotient(products, squares), units.step);
      return {{step}, step * (step * squares - 2 * products)};
    }
    // About the means, as the sums would otherwise cancel.
    const Lanes mean_code = quotient(codes, weight_sum_);
    const Lanes mean_value = quotient(value_sum_, weight_sum_);
    const Lanes spread = squares - codes * mean_code;
    const Lanes covariance = products - codes * mean_value;
    const Lanes fitted = spread > squares * 1e-4F ? covariance / spread : start.step;
    // A minimum is never below 0.
    const Lanes step =
        units.round(fitted * mean_code < mean_value ? quotient(products, squares) : fitted, units.step);
    const Lanes wanted = step * mean_code - mean_value;
    const Lanes minimum = units.round(wanted, units.minimum);
    const Lanes shift = wanted - minimum;
    return {{step, minimum}, step * (step * spread - 2 * covariance) + weight_sum_ * shift * shift};
  }

  std::array<Lanes, length> values_{};
  std::array<Lanes, length> weights_{};
  /// 0 is always within them.
  Lanes lowest_{};
  Lanes highest_{};
  Lanes weight_sum_{};
  Lanes value_sum_{};
};

}  // namespace ck::grid_search
