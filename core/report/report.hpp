#pragma once

#include <optional>
#include <span>
#include <string>

#include "plan/plan.hpp"
#include "report/measurements.hpp"

namespace ck::report {

/// One HTML page that loads nothing and has no script. `plans` are steps of `graph`, each in another mode.
std::string render(std::string_view title, const Graph& graph, std::span<const Plan> plans,
                   const std::optional<Measurements>& measurements);

}  // namespace ck::report
