#pragma once

#include <boost/json/value.hpp>

#include "plan/plan.hpp"

namespace ck::cli {

/// Adds what --explain says of each node, under the name of the plan's mode.
inline void add_plan(boost::json::object& plans, const Plan& plan) {
  namespace json = boost::json;
  json::array& nodes = plans[name_of(*plan.graph.mode)].emplace_array();
  for (size_t i = 0; i < plan.nodes.size(); ++i) {
    const Node& node = plan.graph.nodes[i];
    const PlannedNode& planned = plan.nodes[i];
    nodes.emplace_back(json::object{
        {"node", node.name},
        {"op", node.op},
        {"kernel", node.kernel},
        {"passes", json::array(planned.passes.begin(), planned.passes.end())},
        {"loops", planned.loops.describe(planned.op.spec->loops)},
        {"declined", json::array(planned.kernel.declined.begin(), planned.kernel.declined.end())},
        {"outranked", json::array(planned.kernel.outranked.begin(), planned.kernel.outranked.end())},
    });
  }
}

}  // namespace ck::cli
