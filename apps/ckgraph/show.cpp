#include <boost/json/value.hpp>

#include "common/compute_options.hpp"
#include "common/limits.hpp"
#include "common/overwriting.hpp"
#include "graph.hpp"
#include "host/cpu.hpp"
#include "host/resources.hpp"
#include "model/folder.hpp"
#include "report/report.hpp"
#include "runtime/usual_step.hpp"
#include "support/printable_json.hpp"

namespace ck::cli {
namespace {

namespace page = ck::report;  // Here, `report` alone is a function.

page::Measurements measurements_from(const Graph& graph, const std::string& profile,
                                     const std::string& limits_file) {
  page::Measurements measurements = page::read_profile(profile, graph);
  if (!limits_file.empty()) {
    measurements.limits = page::read_limits(limits_file);
  } else if (measurements.machine.cpu == cpu_name()) {
    Limits limits(measurements.machine.threads);
    measurements.limits = {measurements.machine, limits.roof()};
  } else {
    warn("{} is from another CPU, so there is no roof; --limits takes `ckbench limits --json` from there",
         profile);
  }
  return measurements;
}

std::vector<Mode> modes_of(const Graph& graph) {
  if (graph.mode) return {*graph.mode};
  if (graph.dimensions.contains(names::context)) return {Mode::prefill, Mode::decode};
  return {Mode::prefill};
}

}  // namespace

int graph_show(const Arguments& arguments) {
  CommandLine line("ckgraph show MODEL -o FILE.html",
                   "Writes one HTML page with the graph, its kernels and its memory as they would be here.");
  std::string output;
  std::string profile;
  std::string limits;
  int64_t tokens = 0;
  int64_t context = 0;
  ModelArguments model;
  ComputeOptions compute;
  line.text("output,o", "FILE", output, "The page to write");
  line.text("profile", "FILE", profile,
            "What `ckrun --profile --json` printed, for a roofline and time per op");
  line.text("limits", "FILE", limits, "What `ckbench limits --json` printed. Default: measure them now");
  line.integer("tokens", tokens, 1, max_count,
               "Tokens in a prefill step. Default: 512, or the context if less");
  line.integer("context", context, 1, max_count,
               "Positions in the KV cache. Default: 4096, or the window if less");
  model.add_to(line);
  compute.add_to(line);
  if (!line.parse(arguments)) return success;
  if (output.empty()) throw UsageError("-o FILE is needed");
  if (!limits.empty() && profile.empty()) throw UsageError("--limits goes with --profile");

  // Weights that are at hand tell their real dtypes.
  model.options.without_weights = !has_weights(model.name);
  const LoadedModel loaded = load(model, compute);
  const Graph& graph = loaded.engine->graph();
  check_output(output, extension::page, places_of(model.name, loaded.folder, graph), {profile, limits});
  const int threads = thread_count(compute.threads);
  std::vector<Plan> plans;
  for (const Mode mode : modes_of(graph)) {
    plans.push_back(about(model.name, [&] {
      return loaded.engine->plan({usual_step(graph, mode, tokens, usual_context(graph, context)), threads});
    }));
  }

  const auto measurements =
      profile.empty() ? std::nullopt : std::optional(measurements_from(graph, profile, limits));
  OutputFile file(output);
  file.write(page::render(model.name, graph, plans, measurements));
  file.commit();
  if (compute.json) print(printable_json({{"file", output}}));
  return success;
}

}  // namespace ck::cli
