#include <array>

#include <boost/json/value.hpp>

#include "common/compute_options.hpp"
#include "common/overwriting.hpp"
#include "graph.hpp"
#include "host/resources.hpp"
#include "ir/graph_json.hpp"
#include "ops/validate.hpp"
#include "runtime/sequence.hpp"
#include "runtime/usual_step.hpp"
#include "support/printable_json.hpp"

namespace ck::cli {
namespace {

void add_output(CommandLine& line, std::string& output) {
  line.text("output,o", "FILE", output, "The graph file to write");
}

void require_output(const std::string& output) {
  if (output.empty()) throw UsageError("-o FILE is needed");
}

void spare_model(const std::string& output, const std::string& name, const fs::path& folder,
                 const Graph& graph) {
  if (!rewrites_graph(output, name)) check_output(output, extension::graph, places_of(name, folder, graph));
}

int build(const Arguments& arguments) {
  CommandLine line("ckgraph build MODEL -o FILE",
                   "Writes the graph of a Hugging Face folder, a GGUF file, a config.json or hf:ORG/NAME.");
  std::string output;
  ModelArguments model;
  add_output(line, output);
  model.add_to(line);
  if (!line.parse(arguments)) return success;
  require_output(output);

  const Model opened = model.open();
  spare_model(output, model.name, opened.folder, opened.graph);
  about(model.name, [&] { validate(opened.graph, OpRegistry()); });
  write_graph(opened.graph, output);
  return success;
}

int check(const Arguments& arguments) {
  CommandLine line("ckgraph check FILE", "Validates a graph file. It does not open the checkpoint.");
  std::string file;
  std::string backend = "auto";
  line.positional(file);
  line.text("backend", "NAME", backend, "A backend, or its .so file, that defines ops which the graph uses");
  if (!line.parse(arguments)) return success;
  if (file.empty()) throw UsageError("a FILE is needed");

  Graph graph = load_graph(file);
  const std::string summary =
      fmt::format("{}: valid, {} nodes, {} buffers\n", file, graph.nodes.size(), graph.buffers.size());
  BackendSet backends = select_backends(backend);
  about(file, [&] { const Engine validated(std::move(graph), nullptr, std::move(backends)); });
  print(summary);
  return success;
}

int lower(const Arguments& arguments) {
  CommandLine line(
      "ckgraph lower MODEL --mode MODE -o FILE",
      "Writes the graph of one step as it would run here: fused, with its kernels and memory plan.");
  std::string output;
  std::optional<Mode> mode;
  int64_t tokens = 0;
  int64_t context = 0;
  ModelArguments model;
  ComputeOptions compute;
  const auto take_mode = [&](const std::string& given) {
    mode = parse_mode(given);
    if (!mode) fail("expected prefill, decode or backward, found \"{}\"", given);
  };
  add_output(line, output);
  line.option("mode", "MODE", take_mode, "prefill, decode or backward");
  line.integer("tokens", tokens, 1, max_count,
               "Tokens in a prefill or backward step. Default: 512, or the context if less");
  line.integer("context", context, 1, max_count,
               "Positions that the KV cache holds. Default: the model's window");
  model.add_to(line);
  compute.add_to(line);
  if (!line.parse(arguments)) return success;
  require_output(output);
  if (!mode) throw UsageError("--mode is needed");
  if (mode == Mode::decode && tokens > 1) throw UsageError("a decode step has one token");

  const LoadedModel loaded = load(model, compute);
  const Graph& graph = loaded.engine->graph();
  spare_model(output, model.name, loaded.folder, graph);
  const Plan plan = about(model.name, [&] {
    // The file's context is the most that a run can ask for, so by default it is not narrowed.
    if (graph.dimensions.contains(names::context)) context = context_for(graph, context);
    return loaded.engine->plan({usual_step(graph, *mode, tokens, context), thread_count(compute.threads)});
  });
  write_graph(plan.graph, output, &plan.memory);
  if (compute.json)
    print(printable_json({{"file", output}, {"mode", name_of(*mode)}, {"nodes", plan.nodes.size()}}));
  return success;
}

int run(const Arguments& arguments) {
  const auto subcommands = std::to_array<Subcommand>({
      {"build", "Write a model's graph", build},
      {"einsum", "Write an einsum's graph", graph_einsum},
      {"check", "Validate a graph file", check},
      {"lower", "Write the planned graph of one step", lower},
      {"show", "Write an HTML report", graph_show},
      {"emit", "Write a program for another compiler", graph_emit},
      {"export", "Write a model as a GGUF file", graph_export},
  });
  return dispatch("ckgraph", "Builds and inspects IR v2 graphs, and exports models.", subcommands, arguments);
}

}  // namespace
}  // namespace ck::cli

int main(int argc, char** argv) { return ck::cli::run_main("ckgraph", argc, argv, ck::cli::run); }
