#include "report/chart.hpp"

#include <array>

namespace ck::report {

int Palette::colour_of(const std::string& op) {
  constexpr int colours_in_style = 10;
  return colours_.try_emplace(op, std::ssize(colours_) % colours_in_style).first->second;
}

Html Palette::swatch(const std::string& op) {
  return Html("<i class='swatch c{}'></i>{}", colour_of(op), op);
}

Html Palette::legend(const std::set<std::string>& ops) {
  Html items;
  for (const std::string& op : ops) items.add("<span>{}</span> ", swatch(op));
  return Html("<p class=legend>{}</p>\n", items);
}

Html Axes::x_tick(double value, std::string_view label) const {
  return Html("<path class=grid d='M{0:.1f} {1}V{2}'/><text class=middle x='{0:.1f}' y='{3}'>{4}</text>\n",
              x(value), y.start, y.end, y.start + 16, label);
}

Html Axes::y_tick(double value, std::string_view label) const {
  return Html(
      "<path class=grid d='M{1} {0:.1f}H{2}'/><text class=end x='{3}' y='{0:.1f}' dy='4'>{4}</text>\n",
      y(value), x.start, x.end, x.start - 7, label);
}

std::string with_prefix(double value) {
  constexpr std::array prefixes{"", "k", "M", "G", "T", "P"};
  size_t prefix = 0;
  for (; value >= 999.5 && prefix + 1 < prefixes.size(); ++prefix) value /= 1000;
  return fmt::format("{:.3g} {}", value, prefixes[prefix]);
}

}  // namespace ck::report
