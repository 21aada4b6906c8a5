// What the page's drawings share.
#pragma once

#include <set>
#include <string>

#include "ir/graph.hpp"
#include "report/html.hpp"

namespace ck::report {

/// Gives each op one colour throughout the page, as the CSS class "cN".
class Palette {
 public:
  int colour_of(const std::string& op);
  Html swatch(const std::string& op);
  Html legend(const std::set<std::string>& ops);

 private:
  ByName<int> colours_;
};

/// Maps values from `low` to `high` onto the pixels from `start` to `end`.
struct Scale {
  double low, high, start, end;
  double operator()(double value) const { return start + (value - low) / (high - low) * (end - start); }
};

/// The frame of a drawing.
struct Axes {
  static constexpr double left = 70;
  static constexpr double top = 12;

  Scale x, y;

  /// A grid line with its label.
  Html x_tick(double value, std::string_view label) const;
  Html y_tick(double value, std::string_view label) const;
};

/// Such as "1.33 M", with a space even before no prefix, for a unit to follow.
std::string with_prefix(double value);

}  // namespace ck::report
