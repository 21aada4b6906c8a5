// Help for writing HTML and SVG.
#pragma once

#include <cmath>
#include <string>
#include <string_view>
#include <vector>

namespace ck {

/// `text` as the content of an element or of a quoted attribute. Control characters, which XML
/// forbids, become U+FFFD.
inline std::string escape_markup(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    switch (c) {
      case '&':
        escaped += "&amp;";
        break;
      case '<':
        escaped += "&lt;";
        break;
      case '>':
        escaped += "&gt;";
        break;
      case '"':
        escaped += "&quot;";
        break;
      case '\'':
        escaped += "&#39;";
        break;
      default:
        if (static_cast<unsigned char>(c) < ' ' && c != '\n' && c != '\t') {
          escaped += "&#xFFFD;";
        } else {
          escaped += c;
        }
    }
  }
  return escaped;
}

/// Round values from `low` to `high` for an axis: about `count` of them, 1, 2 or 5 times a power of
/// ten apart. A range that is empty or not finite gives `low` alone.
inline std::vector<double> nice_ticks(double low, double high, int count) {
  const double rough = (high - low) / count;
  if (!std::isnormal(rough) || rough < 0) return {low};
  const double power = std::pow(10.0, std::floor(std::log10(rough)));
  const double lead = rough / power;
  const double step = power * (lead < 1.5 ? 1 : lead < 3.5 ? 2 : lead < 7.5 ? 5 : 10);

  constexpr double slack = 1e-9;  // Keeps an end that is a tick but for rounding.
  const double first = std::ceil(low / step - slack);
  const double steps = std::floor(high / step + slack) - first;
  std::vector<double> ticks;
  for (int i = 0; i <= steps; ++i) ticks.push_back((first + i) * step);
  return ticks;
}

}  // namespace ck
