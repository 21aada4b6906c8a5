#pragma once

#include <boost/json/value.hpp>

#include "plan/overview.hpp"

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

inline boost::json::object to_json(const Overview& overview, std::span<const Plan> plans) {
  namespace json = boost::json;
  const auto list = [](const std::vector<std::string>& names) {
    return json::array(names.begin(), names.end());
  };
  json::array copied;
  for (const CopiedWeights& group : overview.copied) {
    json::array copies;
    for (const CopiedWeights::Copy& copy : group.copies)
      copies.emplace_back(json::object{{"layout", copy.layout}, {"kernels", list(copy.kernels)}});
    copied.emplace_back(json::object{
        {"weights", list(group.weights)}, {"extra_bytes", group.extra_bytes}, {"copies", copies}});
  }
  json::array missed;
  for (const Plan& plan : plans) {
    for (const MissedFusion& miss : plan.fusion.missed) {
      missed.emplace_back(json::object{{"mode", name_of(*plan.graph.mode)},
                                       {"parts", miss.parts},
                                       {"op", miss.op},
                                       {"nodes", list(miss.nodes)},
                                       {"cause", miss.cause}});
    }
  }
  json::object fields{{"weight_bytes", overview.weight_bytes}, {"copied", copied}, {"not_fused", missed}};
  if (!overview.backend.empty()) {
    fields["backend"] = json::object{
        {"name", overview.backend}, {"nodes", overview.backend_nodes}, {"cause", overview.cause_of_disuse}};
  }
  return fields;
}

/// Sets the fields `explain` and `overview`.
inline void add_explanation(boost::json::object& fields, std::span<const Plan> plans,
                            const Overview& overview) {
  boost::json::object by_mode;
  for (const Plan& plan : plans) add_plan(by_mode, plan);
  fields["explain"] = std::move(by_mode);
  fields["overview"] = to_json(overview, plans);
}

}  // namespace ck::cli
