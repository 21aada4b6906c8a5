#pragma once

#include <boost/json/value.hpp>

#include "plan/plan.hpp"

namespace ck::cli {

/// Adds what --explain says of each node, under the name of the plan's mode.
inline void add_plan(boost::json::object& plans, const Plan& plan) {
  namespace json = boost::json;
  json::array& nodes = plans[name_of(*plan.graph.mode)].emplace_array();
  for (size_t i = 0; i < plan.steps.size(); ++i) {
    const Node& node = plan.graph.nodes[i];
    const Step& step = plan.steps[i];
    nodes.emplace_back(json::object{
        {"node", node.name},
        {"op", node.op},
        {"kernel", node.kernel},
        {"passes", json::array(step.passes.begin(), step.passes.end())},
        {"loops", step.loops.describe(step.op.spec->loops)},
        {"declined", json::array(step.kernel.declined.begin(), step.kernel.declined.end())},
        {"outranked", json::array(step.kernel.outranked.begin(), step.kernel.outranked.end())},
    });
  }
}

}  // namespace ck::cli
