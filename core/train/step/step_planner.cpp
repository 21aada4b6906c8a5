#include "train/step/step_planner.hpp"

#include <algorithm>

#include "host/resources.hpp"
#include "ops/tables.hpp"
#include "ops/validate.hpp"
#include "runtime/text_model.hpp"
#include "support/error.hpp"

namespace ck {
namespace {

// The trainer adds the loss and the gradients itself, and has nothing to put into any other input.
void check_trainable(const Graph& forward) {
  for (const Buffer& buffer : forward.buffers) {
    const bool is_filled =
        buffer.name == names::tokens || buffer.name == names::positions || buffer.name == lengths_input;
    const bool is_added = buffer.role == Role::grad || buffer.name == names::loss;
    if (is_added || is_filled != (buffer.role == Role::input) || is_filled != (buffer.dtype == DType::int32))
      fail("the graph is not a decoder's: it has the {} '{}'", name_of(buffer.role), buffer.name);
  }
}

}  // namespace

StepPlanner::StepPlanner(Graph forward, const BackwardOptions& options, BackendSet backends, int threads)
    : forward_(std::move(forward)), planner_(std::move(backends)), threads_(thread_count(threads)) {
  validate(forward_, ops());
  check_trainable(forward_);
  widen_trained_weights(forward_, options);  // So that the losses alone come from the same weights.
  backward_ = derive_backward(forward_, options, ops());
}

void StepPlanner::leave_tables_in_files(const WeightSource& weights) {
  const BufferIndex buffers(forward_);
  for (const std::string& name : large_tables(forward_, ops())) {
    const Buffer& table = buffers.at(name);
    const bool is_trained = std::ranges::count(backward_.buffers, name, &Buffer::gradient_of) != 0;
    if (is_trained || !weights.reads_in_place(table)) continue;
    planner_.add_table(name, [read = weights.open(table, forward_.shape_of(table))] { return read; });
  }
}

Plan StepPlanner::backward(int64_t tokens) const {
  Plan planned = plan(backward_, tokens);
  const auto is_loss = [](const Node& node) { return node.bound("loss") == names::loss; };
  if (std::ranges::none_of(planned.graph.nodes, is_loss))
    fail("the graph is not a decoder's: it has no logits");
  return planned;
}

Plan StepPlanner::loss(int64_t tokens) const {
  const BackwardOptions nothing_trained{.trained = std::set<std::string, std::less<>>()};
  return plan(derive_backward(forward_, nothing_trained, ops()), tokens);
}

Plan StepPlanner::plan(const Graph& graph, int64_t tokens) const {
  PlanOptions options{{Mode::backward, {{names::tokens, tokens}}}, threads_};
  for (const Buffer& buffer : graph.buffers) {
    if (buffer.role == Role::state)
      options.state[buffer.name] = nullptr;  // The store's arrays are row-major.
  }
  return planner_.plan(graph, std::move(options));
}

}  // namespace ck
