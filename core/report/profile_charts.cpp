#include <algorithm>
#include <cmath>
#include <numbers>

#include "report/sections.hpp"

namespace ck::report {
namespace {

using Rows = std::vector<Profile::Row>;

double gflops(const Profile::Row& row) { return row.seconds == 0 ? 0 : row.flops / row.seconds / 1e9; }
double gb_s(const Profile::Row& row) { return row.seconds == 0 ? 0 : row.bytes / row.seconds / 1e9; }
bool has_a_place(const Profile::Row& row) { return row.flops > 0 && row.bytes > 0; }

double total_seconds(const Rows& rows) {
  double total = 0;
  for (const Profile::Row& row : rows) total += row.seconds;
  return total;
}

std::string describe(const Machine& machine) {
  return fmt::format("{}, {} thread{}", machine.cpu, machine.threads, machine.threads == 1 ? "" : "s");
}

/// The FMA peak, and the others that bound some of these rows.
std::set<const Limit*> peaks_over(const Rows& rows, const Roof& roof) {
  std::set<const Limit*> peaks{&roof.peak_for(Arithmetic::fp32)};
  for (const Profile::Row& row : rows) peaks.insert(&roof.peak_for(row.arithmetic));
  return peaks;
}

/// Logarithmic axes, of whole decades, that hold every point and the roof's corners.
Axes roofline_axes(const Measurements& measurements) {
  std::vector<double> xs{0};
  std::vector<double> ys;
  const auto add = [&](double intensity, double speed) {
    xs.push_back(std::log10(intensity));
    ys.push_back(std::log10(speed));
  };
  for (const Profile::Row& row : measurements.rows) {
    if (has_a_place(row)) add(row.flops / row.bytes, gflops(row));
  }
  if (const auto& limits = measurements.limits) {
    const Roof& roof = limits->roof;
    for (const Limit* peak : peaks_over(measurements.rows, roof))
      add(roof.*peak->rate / roof.read_gb_s, roof.*peak->rate);
  }
  if (ys.empty()) ys.push_back(0);
  const auto scale = [](const std::vector<double>& values, double start, double end) {
    const auto [low, high] = std::ranges::minmax(values);
    return Scale{std::floor(low - 0.1), std::ceil(high + 0.1), start, end};
  };
  return {scale(xs, Axes::left, 580), scale(ys, Axes::top + 320, Axes::top)};
}

Html roof_lines(const Roof& roof, const Rows& rows, const Axes& axes) {
  const double bandwidth = std::log10(roof.read_gb_s);
  const double start = std::max(axes.x.low, axes.y.low - bandwidth);
  const double x = axes.x(start);
  const double y = axes.y(start + bandwidth);
  const double degrees =
      std::atan2(axes.y(start + bandwidth + 1) - y, axes.x(start + 1) - x) * 180 / std::numbers::pi;
  Html svg;
  for (const Limit* limit : peaks_over(rows, roof)) {
    const double peak = std::log10(roof.*limit->rate);
    const double corner = axes.x(peak - bandwidth);
    svg.add(R"(<path class=roof d='M{:.1f} {:.1f}L{:.1f} {:.1f}H{}'/>
<text class=end x='{}' y='{:.1f}'>{}, {:.0f} {}</text>
)",
            x, y, corner, axes.y(peak), axes.x.end, axes.x.end - 4, axes.y(peak) - 7, limit->name,
            roof.*limit->rate, limit->unit);
    if (limit->rate != &Roof::fma_gflops) continue;
    svg.add(
        "<text class=end transform='translate({:.1f} {:.1f}) rotate({:.1f})' x='-10' y='-7'>{}, {:.1f} "
        "GB/s</text>\n",
        corner, axes.y(peak), degrees, memory_limit.name, roof.read_gb_s);
  }
  return svg;
}

Html roofline(const std::string& mode, const Rows& rows, const Measurements& measurements, Palette& palette) {
  const Axes axes = roofline_axes(measurements);
  const auto label = [](int decade) { return fmt::format("{:g}", std::pow(10.0, decade)); };
  Html svg(
      "<text class=middle x='{}' y='{}'>FLOP per byte</text>"
      "<text class=middle transform='translate(18 {}) rotate(-90)'>GFLOP/s</text>\n",
      (axes.x.start + axes.x.end) / 2, axes.y.start + 34, (axes.y.start + axes.y.end) / 2);
  for (int i = static_cast<int>(axes.x.low); i <= axes.x.high; ++i) svg.add("{}", axes.x_tick(i, label(i)));
  for (int i = static_cast<int>(axes.y.low); i <= axes.y.high; ++i) svg.add("{}", axes.y_tick(i, label(i)));
  if (measurements.limits) svg.add("{}", roof_lines(measurements.limits->roof, rows, axes));

  const double total = total_seconds(rows);
  std::set<std::string> ops;
  for (const Profile::Row& row : rows) {
    if (!has_a_place(row)) continue;
    ops.insert(row.op);
    svg.add(
        "<circle class='point c{}' cx='{:.1f}' cy='{:.1f}' r='{:.1f}'><title>{} {}\n{:.1f} GFLOP/s, {:.1f} "
        "GB/s</title></circle>\n",
        palette.colour_of(row.op), axes.x(std::log10(row.flops / row.bytes)), axes.y(std::log10(gflops(row))),
        std::max(3.5, 18 * std::sqrt(row.seconds / total)), row.kernel, row.shape, gflops(row), gb_s(row));
  }
  return Html(
      "<figure class=card><figcaption><b>{}</b> Roofline. A point's area is its share of the "
      "time.</figcaption>"
      "<svg viewBox='0 0 600 {}'>\n{}</svg>{}</figure>\n",
      mode, axes.y.start + 42, svg, palette.legend(ops));
}

Html share_of_roof(const Profile::Row& row, const std::optional<MachineLimits>& limits) {
  if (!limits || row.seconds == 0) return {};
  Work work;
  work.add(row.arithmetic, row.flops, row.bytes);
  const Bound bound = limits->roof.bound(work);
  return Html("{:.0f}% of the {}", 100 * bound.seconds / row.seconds, bound.limit->name);
}

Html time_rows(const std::string& mode, const Rows& rows, const std::optional<MachineLimits>& limits,
               Palette& palette) {
  const double total = total_seconds(rows);
  Html html("<tbody><tr><th colspan=9>{} <small>{:.1f} ms in all</small>\n", mode, total * 1e3);
  for (const Profile::Row& row : rows) {
    const double share = total == 0 ? 0 : 100 * row.seconds / total;
    html.add(
        "<tr><td>{}<td>{}<td class=tensors>{}<td class=share><i class='bar c{}' "
        "style='width:{:.1f}%'></i>{:.1f}%"
        "<td class=number>{:.2f}<td class=number>{}<td class=number>{:.1f}<td class=number>{:.1f}<td "
        "class=number>{}\n",
        palette.swatch(row.op), row.kernel, row.shape, palette.colour_of(row.op), share * 0.8, share,
        row.seconds * 1e3, row.calls, gflops(row), gb_s(row), share_of_roof(row, limits));
  }
  return html;
}

}  // namespace

Html profile_charts(const Measurements& measurements, Palette& palette) {
  // This order of names is that of prefill, decode, backward.
  std::map<std::string, Rows, std::greater<>> modes;
  for (const Profile::Row& row : measurements.rows) modes[row.mode].push_back(row);
  Html plots;
  Html times;
  for (auto& [mode, rows] : modes) {
    std::ranges::sort(rows, std::greater(), &Profile::Row::seconds);
    plots.add("{}", roofline(mode, rows, measurements, palette));
    times.add("{}", time_rows(mode, rows, measurements.limits, palette));
  }
  const Html limits = measurements.limits ? Html("The roof is that of {}. Data in cache can pass it.",
                                                 describe(measurements.limits->machine))
                                          : Html("That machine's limits are not known, so there is no roof.");
  return Html(R"(<p class=note>Measured on {}. {}</p>
<div class=pair>{}</div>
<div class='card scroll'><table>
<thead><tr><th>Op<th>Kernel<th>Weight<th>Share of the time<th class=number>ms<th class=number>Calls
<th class=number>GFLOP/s<th class=number>GB/s<th class=number>Nearer limit
{}</table></div>
)",
              describe(measurements.machine), limits, plots, times);
}

}  // namespace ck::report
