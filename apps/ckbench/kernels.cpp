// Times each conformance case as a graph of one node, so that it runs just as it would in a model.
#include <set>

#include <boost/json/value.hpp>

#include "bench.hpp"
#include "common/compute_options.hpp"
#include "conformance/cases/case_list.hpp"
#include "conformance/cases/inputs.hpp"
#include "einsum/expression.hpp"
#include "host/cpu.hpp"
#include "host/resources.hpp"
#include "model/random_weights.hpp"
#include "plan/backend_ops.hpp"
#include "runtime/session.hpp"
#include "support/json_format.hpp"

namespace ck::cli {
namespace {

namespace json = boost::json;
using conformance::Case;
using conformance::CaseNode;

constexpr size_t min_runs = 3;
constexpr double min_seconds = 0.05;
constexpr uint64_t seed = 1;

struct KernelRequest {
  ComputeOptions compute;
  conformance::Suite suite = conformance::Suite::large;
  std::string op;
  std::optional<DType> dtype;
  ByName<int64_t> sizes;
};

bool parse(const Arguments& arguments, KernelRequest& request) {
  CommandLine line("ckbench kernels [options]",
                   "Times one backend's kernels on their conformance cases, with warm caches.\n"
                   "Without --backend, that is the best one for this CPU.");
  line.text("op", "NAME", request.op, "Only the kernels of this op");
  line.dtype("dtype", request.dtype, any_dtype, "Only the cases whose weights or caches have this dtype");
  line.option(
      "suite", "NAME", [&](const std::string& given) { request.suite = conformance::parse_suite(given); },
      "large (default) for the sizes of a model, standard or small");
  line.option(
      "dims", "SIZES", [&](const std::string& given) { request.sizes = einsum::read_sizes(given); },
      "With --op: other sizes for its cases, as in t=512,n=576,k=1536");
  request.compute.add_kernel_options_to(line);
  if (!line.parse(arguments)) return false;
  if (!request.sizes.empty() && request.op.empty()) throw UsageError("--dims needs --op");
  return true;
}

ByName<int64_t> dimensions_of(const OpInstance& op) {
  ByName<int64_t> dimensions;
  for (const auto& [letter, extent] : op.extents) dimensions[{letter}] = extent;
  return dimensions;
}

Graph graph_of(const OpInstance& op) {
  const OpSpec& spec = *op.spec;
  Graph graph{.dimensions = dimensions_of(op)};
  Node node{.name = spec.name, .op = spec.name};
  for (size_t i = 0; i < spec.args.size(); ++i) {
    if (!op.operands[i]) continue;
    Buffer buffer{
        .name = op.operands[i]->buffer, .role = op.operands[i]->role, .dtype = op.operands[i]->dtype};
    if (spec.args[i].axes == any_axes) {
      graph.dimensions["one"] = 1;
      for (const int64_t extent : op.operands[i]->shape) buffer.shape.push_back({"one", extent});
    } else {
      for (const char letter : spec.args[i].axes) buffer.shape.push_back({{letter}});
    }
    node.bindings.push_back({spec.args[i].name, buffer.name});
    graph.buffers.push_back(std::move(buffer));
  }
  for (size_t i = 0; i < spec.attrs.size(); ++i) {
    const AttrSpec& attr = spec.attrs[i];
    node.attrs[attr.name] = attr.type == AttrType::choice ? attr.choices.at(op.integer(i)) : op.attrs[i];
  }
  if (spec.takes_nest) node.attrs.erase("nest");
  graph.nodes.push_back(std::move(node));
  return graph;
}

// The other backends stay for the ops that they define.
BackendSet with_one_kernel(const BackendSet& all, const ck_kernel& kernel, const ck_host& host) {
  BackendSet set{host};
  for (const auto& backend : all.backends) {
    const auto copy = std::make_shared<Backend>(*backend);
    copy->kernels.assign(set.backends.empty() ? 1 : 0, kernel);
    set.backends.push_back(copy);
  }
  return set;
}

std::shared_ptr<Program> compile_and_run(Session& session, const CaseNode& node, conformance::Data data) {
  std::shared_ptr<Program> program = session.compile({.dimensions = dimensions_of(node.op)});
  conformance::Random random(seed, "inputs");
  const conformance::Inputs inputs = conformance::make_inputs(node, data, random);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].empty() || node.op.operands[i]->role != Role::input) continue;
    std::ranges::copy(inputs[i], program->buffer(node.op.operands[i]->buffer).begin());
  }
  program->run();
  return program;
}

struct Timing {
  double microseconds;
  double gflops;
  double gb_s;
};

// Empty if the kernel declines the case.
std::optional<Timing> time_case(const BackendSet& set, const ck_kernel& kernel, const Case& chosen,
                                int threads) {
  const ck_host host = chosen.host(set.host);
  const auto is_taken = [&](const CaseNode& node) {
    return node.op.spec == chosen.spec && ask_kernel(kernel, node.op, host).plan.has_value();
  };
  const std::vector<CaseNode> nodes = chosen.nodes(cases_of(*chosen.spec));
  const CaseNode& subject = conformance::subject_of(nodes);
  if (!is_taken(subject)) return std::nullopt;

  Engine engine(graph_of(subject.op), std::make_shared<RandomWeights>(seed),
                with_one_kernel(set, kernel, host));
  Session session(engine, threads);
  for (const CaseNode& node : nodes) {
    if (node.prepares && is_taken(node)) compile_and_run(session, node, chosen.data);
  }
  const std::shared_ptr<Program> program = compile_and_run(session, subject, chosen.data);
  std::vector<double> runs;
  for (double total = 0; runs.size() < min_runs || total < min_seconds;) {
    total += runs.emplace_back(seconds_for([&] { program->run(); }));
  }
  const double seconds = median(runs);
  return Timing{seconds * 1e6, subject.op.flops() / seconds / 1e9, subject.op.bytes() / seconds / 1e9};
}

std::vector<Case> wanted_cases(std::vector<Case> cases, const KernelRequest& request) {
  for (Case& chosen : cases) {
    for (const auto& [name, size] : request.sizes) {
      if (name.size() != 1 || !chosen.sizes.contains(name[0]))
        fail("--dims: '{}' is not among the sizes of the case '{}'", name, chosen.name());
      chosen.sizes[name[0]] = size;
    }
  }
  std::set<std::string> names;
  std::erase_if(cases, [&](const Case& chosen) {
    return (request.dtype && !chosen.keeps(*request.dtype)) || !names.insert(chosen.name()).second;
  });
  return cases;
}

}  // namespace

int bench_kernels(const Arguments& arguments) {
  KernelRequest request;
  if (!parse(arguments, request)) return success;
  const ComputeOptions& compute = request.compute;
  const BackendSet set = select_backends(compute.backend, compute.strict);
  const Backend& backend =
      set.preferred ? *set.preferred : **std::ranges::max_element(set.backends, {}, &Backend::priority);
  const OpRegistry ops = ops_of(set);
  if (!request.op.empty()) ops.at(request.op);
  const int threads = thread_count(compute.threads);

  if (!compute.json) {
    print(fmt::format("{} on {}, {} threads\n{:<20}{:>12}{:>10}{:>8}  {}\n", backend.name, cpu_name(),
                      threads, "kernel", "microseconds", "GFLOP/s", "GB/s", "case"));
  }
  json::array rows;
  for (const ck_kernel& kernel : backend.kernels) {
    if (!request.op.empty() && kernel.op != request.op) continue;
    for (const Case& chosen :
         wanted_cases(list_cases(kernel, ops.at(kernel.op), set.host, request.suite, seed), request)) {
      const std::optional<Timing> timing = time_case(set, kernel, chosen, threads);
      if (!timing) continue;
      rows.push_back(json::object{{"kernel", kernel.name},
                                  {"case", chosen.name()},
                                  {"median_seconds", timing->microseconds / 1e6},
                                  {"gflops", timing->gflops},
                                  {"gb_s", timing->gb_s}});
      if (compute.json) continue;
      print(fmt::format("{:<20}{:>12.1f}{:>10.1f}{:>8.1f}  {}\n", kernel.name, timing->microseconds,
                        timing->gflops, timing->gb_s, chosen.name()));
    }
  }
  if (rows.empty()) fail("no kernel of backend '{}' ran a case", backend.name);
  if (compute.json) {
    print(format_json({{"cpu", cpu_name()}, {"backend", backend.name}, {"threads", threads}, {"cases", rows}},
                      2));
  }
  return success;
}

}  // namespace ck::cli
