#include "train/run/loss_plot.hpp"

#include <algorithm>
#include <span>

#include <fmt/core.h>

#include "support/markup.hpp"

namespace ck {
namespace {

constexpr double left = 64, right = 696, top = 40, bottom = 352;

class Plot {
 public:
  Plot(const LossCurves& curves, int64_t steps) : steps_(static_cast<double>(steps)) {
    std::vector<float> losses;
    for (const auto* curve : {&curves.training, &curves.validation}) {
      for (const LossPoint& point : *curve) losses.push_back(point.loss);
    }
    if (losses.empty()) return;
    const auto [low, high] = std::ranges::minmax(losses);
    const double margin = std::max(0.05 * (high - low), 1e-3 * std::max(high, 1.0F));
    low_ = std::max(0.0, low - margin);
    high_ = high + margin;
  }

  std::string axes() const {
    std::string svg;
    for (const double loss : nice_ticks(low_, high_, 6)) {
      svg += fmt::format(R"(<path d="M{0} {1:.1f}H{2}" stroke="#ddd"/>)"
                         R"(<text x="{3}" y="{1:.1f}" dy="4" text-anchor="end">{4:g}</text>)"
                         "\n",
                         left, y(loss), right, left - 8, loss);
    }
    for (const double step : nice_ticks(0, steps_, static_cast<int>(std::min(steps_, 8.0)))) {
      svg += fmt::format(R"(<path d="M{0:.1f} {1}v5" stroke="#555"/>)"
                         R"(<text x="{0:.1f}" y="{2}" text-anchor="middle">{3:.0f}</text>)"
                         "\n",
                         x(step), bottom, bottom + 20, std::abs(step));
    }
    return svg + fmt::format(R"(<path d="M{0} {1}V{2}H{3}" fill="none" stroke="#555"/>)"
                             R"(<text x="{0}" y="24">Loss, in nats per token</text>)"
                             R"(<text x="{4}" y="{5}" text-anchor="middle">Step</text>)"
                             "\n",
                             left, top, bottom, right, (left + right) / 2, bottom + 40);
  }

  std::string curve(std::span<const LossPoint> points, const char* name, const char* colour,
                    double legend_x) const {
    if (points.empty()) return "";
    constexpr size_t max_dots = 40;
    const size_t group = 1 + points.size() / static_cast<size_t>(right - left);
    std::string line;
    std::string dots;
    for (size_t first = 0; first < points.size(); first += group) {
      const auto members = points.subspan(first, std::min(group, points.size() - first));
      double sum = 0;
      for (const LossPoint& point : members) sum += point.loss;
      const double at_x = x(static_cast<double>(members.front().step + members.back().step) / 2);
      const double at_y = y(sum / static_cast<double>(members.size()));
      line += fmt::format("{:.1f},{:.1f} ", at_x, at_y);
      if (points.size() <= max_dots)
        dots += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="3"/>)", at_x, at_y);
    }
    return fmt::format(
        R"(<g fill="{0}"><polyline points="{1}" fill="none" stroke="{0}" stroke-width="1.5"/>{2})"
        R"(<text x="{3}" y="24" text-anchor="end">{4}</text></g>)"
        "\n",
        colour, line, dots, legend_x, name);
  }

 private:
  double x(double step) const { return left + (right - left) * step / steps_; }
  double y(double loss) const { return bottom - (bottom - top) * (loss - low_) / (high_ - low_); }

  double steps_;
  double low_ = 0;
  double high_ = 1;
};

}  // namespace

std::string plot_losses(const LossCurves& curves, int64_t steps) {
  const Plot plot(curves, steps);
  return R"(<svg xmlns="http://www.w3.org/2000/svg" width="720" height="400" viewBox="0 0 720 400" )"
         R"(font-family="sans-serif" font-size="13"><rect width="720" height="400" fill="white"/>)"
         "\n" +
         plot.axes() + plot.curve(curves.training, "training", "#1f66b0", right - 90) +
         plot.curve(curves.validation, "validation", "#c4560a", right) + "</svg>\n";
}

}  // namespace ck
