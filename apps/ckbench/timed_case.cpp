#include "timed_case.hpp"

#include <numeric>

#include "bench.hpp"
#include "conformance/cases/inputs.hpp"
#include "model/random_weights.hpp"

namespace ck::cli {
namespace {

using conformance::CaseNode;

constexpr double seconds_for_a_turn = 0.005;
constexpr double seconds_of_a_long_run = 0.1;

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

std::shared_ptr<Program> compile_and_run(Session& session, const CaseNode& node, conformance::Data data) {
  std::shared_ptr<Program> program = session.compile({.dimensions = dimensions_of(node.op)});
  conformance::Random random(case_seed, "inputs");
  const conformance::Inputs inputs = conformance::make_inputs(node, data, random);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].empty() || node.op.operands[i]->role != Role::input) continue;
    std::ranges::copy(inputs[i], program->buffer(node.op.operands[i]->buffer).begin());
  }
  program->run();
  return program;
}

}  // namespace

std::unique_ptr<TimedCase> TimedCase::prepare(const conformance::Case& chosen, BackendSet backends,
                                              int threads) {
  backends.host = chosen.host(backends.host);
  const KernelTable kernels(backends);
  const auto is_taken = [&](const CaseNode& node) {
    if (node.op.spec != chosen.spec) return false;
    const std::optional<Candidate> taker = kernels.choose(node.op, {}).chosen;
    return taker && (!backends.preferred || taker->rank.preferred);
  };
  const std::vector<CaseNode> nodes = chosen.nodes(cases_of(*chosen.spec));
  const CaseNode& subject = conformance::subject_of(nodes);
  if (!is_taken(subject)) return nullptr;

  auto timed = std::make_unique<TimedCase>(graph_of(subject.op), backends, threads);
  for (const CaseNode& node : nodes) {
    if (node.prepares && is_taken(node)) compile_and_run(timed->session_, node, chosen.data);
  }
  timed->program_ = compile_and_run(timed->session_, subject, chosen.data);
  return timed;
}

TimedCase::TimedCase(Graph graph, BackendSet backends, int threads)
    : engine_(std::move(graph), std::make_shared<RandomWeights>(case_seed), std::move(backends)),
      session_(engine_, threads) {}

void TimedCase::take_turn() {
  const auto run = [&] { return seconds_for([&] { program_->run(); }); };
  // The first wakes the threads and fills the caches again. That is nothing beside a long run.
  const double first = run();
  if (first >= seconds_of_a_long_run) return runs_.push_back(first);
  for (double total = 0; total < seconds_for_a_turn;) total += runs_.emplace_back(run());
}

double TimedCase::total_seconds() const { return std::accumulate(runs_.begin(), runs_.end(), 0.0); }

double TimedCase::median_seconds() const { return median(runs_); }

}  // namespace ck::cli
