#include "train/step/trainer.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "ops/validate.hpp"
#include "support/error.hpp"
#include "train/step/optimizer_graph.hpp"
#include "train/step/parameter_store.hpp"

namespace ck {
namespace {

double sum_of(const Program& program, std::string_view output) {
  const auto values = as_span<const float>(program.buffer(output));
  return std::accumulate(values.begin(), values.end(), 0.0);
}

// The trainer adds the loss and the gradients itself, and has nothing to put into any other input.
void check_trainable(const Graph& forward) {
  for (const Buffer& buffer : forward.buffers) {
    const bool is_filled = buffer.name == names::tokens || buffer.name == names::positions;
    const bool is_added = buffer.role == Role::grad || buffer.name == names::loss;
    if (is_added || is_filled != (buffer.role == Role::input) || is_filled != (buffer.dtype == DType::int32))
      fail("the graph is not a decoder's: it has the {} '{}'", name_of(buffer.role), buffer.name);
  }
}

void fill(const Program& program, const Batch& batch, double share) {
  const auto labels = as_span<int32_t>(program.buffer(names::labels));
  const auto shares = as_span<float>(program.buffer(names::shares));
  if (batch.tokens.size() != labels.size() || batch.positions.size() != labels.size() ||
      batch.labels.size() != labels.size()) {
    fail("a batch must hold {} tokens", labels.size());
  }
  for (const auto& [name, values] :
       {std::pair{names::tokens, &batch.tokens}, std::pair{names::positions, &batch.positions}}) {
    const auto input = as_span<int32_t>(program.buffer(name));
    std::copy_n(values->begin(), std::min(input.size(), values->size()), input.begin());
  }
  for (size_t t = 0; t < labels.size(); ++t) {
    const bool labelled = batch.labels[t] != Batch::no_label;
    labels[t] = labelled ? batch.labels[t] : 0;
    shares[t] = labelled ? static_cast<float>(share) : 0;
  }
}

}  // namespace

Trainer::Trainer(Graph forward, const WeightSource& weights, BackendSet backends, TrainerOptions options)
    : forward_(std::move(forward)),
      options_(std::move(options)),
      planner_(std::move(backends)),
      runner_(Workers(options_.threads)) {
  validate(forward_, planner_.ops());
  check_trainable(forward_);
  Plan planned = plan(derive_backward(forward_, options_.backward, planner_.ops()));
  const auto is_loss = [](const Node& node) { return node.bound("loss") == names::loss; };
  if (std::ranges::none_of(planned.graph.nodes, is_loss))
    fail("the graph is not a decoder's: it has no logits");
  store_ = std::make_unique<ParameterStore>(planned, weights, threads());
  backward_ = bind("backward", std::move(planned));
}

Trainer::~Trainer() = default;

Plan Trainer::plan(const Graph& graph) const {
  PlanOptions options = runner_.plan_options({Mode::backward, {{names::tokens, options_.tokens}}});
  for (const Buffer& buffer : graph.buffers) {
    if (buffer.role == Role::state)
      options.state[buffer.name] = nullptr;  // The store's arrays are row-major.
  }
  return planner_.plan(graph, std::move(options));
}

std::shared_ptr<Program> Trainer::bind(const char* name, Plan planned) {
  return runner_.add(name, std::move(planned), [this](const Operand& operand, const ck_layout*) {
    return store_->find(operand.buffer);
  });
}

std::span<const Parameter> Trainer::parameters() const { return store_->parameters(); }
void Trainer::values_changed() { store_->round_values(); }

double Trainer::accumulate(const Batch& batch, double share, const GradientsReady& ready) {
  Program& program = *backward_;
  fill(program, batch, share);
  size_t next_node = 0;
  if (ready) {
    for (const auto& [end_node, gradients] : store_->buckets()) {
      program.run(std::exchange(next_node, end_node), end_node);
      ready(gradients);
    }
  }
  runner_.run(program, next_node);
  return sum_of(program, names::loss);
}

double Trainer::evaluate(const Batch& batch) {
  const BackwardOptions nothing_trained{.trained = std::set<std::string, std::less<>>()};
  if (!loss_) loss_ = bind("loss", plan(derive_backward(forward_, nothing_trained, planner_.ops())));
  Program& program = *loss_;
  fill(program, batch, 1);
  runner_.run(program);
  return sum_of(program, names::loss);
}

double Trainer::gradient_norm() {
  if (!squares_) squares_ = bind("squares", plan(squares_graph(parameters())));
  Program& program = *squares_;
  runner_.run(program);
  double total = 0;
  for (const Parameter& parameter : parameters())
    total += sum_of(program, parameter.weight.name + suffixes::squares);
  return std::sqrt(total);
}

void Trainer::update(int64_t earlier_updates, double learning_rate, double factor) {
  if (!update_) update_ = bind("update", plan(update_graph(parameters(), options_.adamw)));
  Program& program = *update_;
  as_span<float>(program.buffer("rate"))[0] = static_cast<float>(learning_rate);
  as_span<float>(program.buffer("factor"))[0] = static_cast<float>(factor);
  as_span<int32_t>(program.buffer("count"))[0] = static_cast<int32_t>(earlier_updates);
  runner_.run(program);

  const std::span<float> gradients = store_->gradients();
  const auto boundary = [&](int worker) { return gradients.data() + gradients.size() * worker / threads(); };
  runner_.workers().run([&](int worker) { std::fill(boundary(worker), boundary(worker + 1), 0.0F); });
}

}  // namespace ck
