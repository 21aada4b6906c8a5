// The parts of the page.
#pragma once

#include "plan/plan.hpp"
#include "report/chart.hpp"
#include "report/measurements.hpp"

namespace ck::report {

/// The plan's nodes and the values between them. `source` is the graph before fusion.
Html graph_table(const Plan& plan, const Graph& source, Palette& palette);
/// Each arena as offset against lifetime.
Html memory_maps(const Plan& plan, Palette& palette);
/// The roofline, and the time of each op.
Html profile_charts(const Measurements& measurements, Palette& palette);

}  // namespace ck::report
