#include "report/report.hpp"

#include <fmt/format.h>

#include "ir/structure.hpp"
#include "ops/precision.hpp"
#include "report/sections.hpp"
#include "report/style.hpp"

namespace ck::report {
namespace {

Html tile(std::string_view label, std::string_view value) {
  return Html("<div><dt>{}<dd>{}</div>", label, value);
}

Html summary_of(const Graph& graph) {
  const auto parameters = static_cast<double>(parameter_count(graph));
  std::set<std::string_view> dtypes;
  const ByName<ck_dtype_set> matrices = matrix_dtypes(graph);
  for (const Buffer& buffer : graph.buffers) {
    if (matrices.contains(buffer.name)) dtypes.insert(name_of(buffer.dtype));
  }
  std::set<int> layers;
  for (const Node& node : graph.nodes) layers.insert(node.layer);
  layers.erase(no_layer);

  Html facts;
  const auto fact = [&](std::string_view label, const auto& value) {
    facts.add("<span>{} <b>{}</b></span> ", label, value);
  };
  if (parameters > 0) fact("parameters", with_prefix(parameters));
  if (!dtypes.empty()) fact("matrices", fmt::to_string(fmt::join(dtypes, ", ")));
  if (!layers.empty()) fact("layers", layers.size());
  fact("nodes", graph.nodes.size());
  for (const auto& [name, value] : graph.dimensions) {
    if (name != names::tokens && name != names::output_tokens)
      fact(name == names::context ? "window" : name, value);
  }
  return Html("<p class=facts>{}</p>\n", facts);
}

Html tiles_of(const Plan& plan) {
  double flops = 0;
  std::set<std::string_view> backends;
  for (const PlannedNode& planned : plan.nodes) {
    flops += planned.op.flops();
    backends.insert(planned.kernel.chosen->backend->name);
  }
  Html tiles;
  for (const char* name : {names::tokens, names::context}) {
    const auto dimension = plan.graph.dimensions.find(name);
    if (dimension != plan.graph.dimensions.end())
      tiles.add("{}", tile(name, std::to_string(dimension->second)));
  }
  tiles.add("{}{}{}", tile("nodes as run", std::to_string(plan.nodes.size())),
            tile("backends", fmt::to_string(fmt::join(backends, ", "))),
            tile("work, at most", with_prefix(flops) + "FLOP"));
  for (size_t i = 0; i < arena_names.size(); ++i) {
    if (plan.memory.totals[i] != 0)
      tiles.add("{}", tile(arena_names[i], format_bytes(plan.memory.totals[i])));
  }
  return Html("<dl class=tiles>{}</dl>\n", tiles);
}

}  // namespace

std::string render(std::string_view title, const Graph& graph, std::span<const Plan> plans,
                   const std::optional<Measurements>& measurements) {
  Palette palette;
  Html tabs;
  const auto add_tab = [&](std::string_view name, const Html& content) {
    tabs.add("<input type=radio name=tab id={0} {1}><label for={0}>{0}</label><section>\n{2}</section>\n",
             name, tabs.text().empty() ? "checked" : "", content);
  };
  for (const Plan& plan : plans) {
    // The table comes first, as it hands out the colours.
    const Html table = graph_table(plan, graph, palette);
    add_tab(name_of(*plan.graph.mode), Html("{}<h2>Graph</h2>\n{}<h2>Memory</h2>\n{}", tiles_of(plan), table,
                                            memory_maps(plan, palette)));
  }
  if (measurements) add_tab("profile", profile_charts(*measurements, palette));

  const Html head(R"(<!DOCTYPE html>
<html lang=en>
<meta charset=utf-8>
<meta name=viewport content='width=device-width,initial-scale=1'>
<meta http-equiv=Content-Security-Policy content="default-src 'none'; style-src 'unsafe-inline'">
<title>{}</title>
)",
                  title);
  const Html body("<h1>{}</h1>\n{}<main>\n{}</main>\n</html>\n", title, summary_of(graph), tabs);
  return fmt::format("{}<style>{}</style>\n{}", head.text(), style_sheet, body.text());
}

}  // namespace ck::report
