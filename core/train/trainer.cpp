#include "train/trainer.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "ops/validate.hpp"
#include "plan/backend_ops.hpp"
#include "runtime/profile.hpp"
#include "train/optimizer_graph.hpp"
#include "train/parameter_store.hpp"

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

/// The four programs of training, over one store. All but the backward pass are made on first use.
class Trainer::Machinery {
 public:
  Machinery(Graph forward, const WeightSource& weights, BackendSet backends, TrainerOptions options)
      : forward_(std::move(forward)),
        options_(std::move(options)),
        ops_(ops_of(backends)),
        kernels_(std::move(backends)),
        workers_(options_.threads) {
    validate(forward_, ops_);
    check_trainable(forward_);
    Plan planned = plan(derive_backward(forward_, options_.backward, ops_));
    const auto is_loss = [](const Node& node) { return node.bound("loss") == names::loss; };
    if (std::ranges::none_of(planned.graph.nodes, is_loss))
      fail("the graph is not a decoder's: it has no logits");
    store_ = std::make_unique<ParameterStore>(planned, weights, workers_.count());
    backward_ = bind(std::move(planned));
  }

  const ParameterStore& store() const { return *store_; }
  Workers& workers() { return workers_; }
  Program& backward() { return *backward_; }

  Program& loss() {
    const BackwardOptions nothing_trained{.trained = std::set<std::string, std::less<>>()};
    if (!loss_) loss_ = bind(plan(derive_backward(forward_, nothing_trained, ops_)));
    return *loss_;
  }
  Program& squares() {
    if (!squares_) squares_ = bind(plan(squares_graph(store_->parameters())));
    return *squares_;
  }
  Program& update() {
    if (!update_) update_ = bind(plan(update_graph(store_->parameters(), options_.adamw)));
    return *update_;
  }

  void profile_into(Profile* profile) { profile_ = profile; }
  /// Runs the nodes from `first_node` on.
  void finish(Program& program, size_t first_node = 0) {
    program.run(first_node, program.plan().nodes.size());
    if (profile_ != nullptr) profile_->record(program);
  }

 private:
  Plan plan(const Graph& graph) const {
    StateLayouts row_major;
    for (const Buffer& buffer : graph.buffers) {
      if (buffer.role == Role::state) row_major[buffer.name] = nullptr;
    }
    const Lowering lowering{Mode::backward, {{names::tokens, options_.tokens}}};
    return make_plan(graph, ops_, kernels_, {lowering, workers_.count(), std::move(row_major)});
  }

  std::unique_ptr<Program> bind(Plan planned) {
    const auto find = [this](const Operand& operand, const ck_layout*) {
      return store_->find(operand.buffer);
    };
    return std::make_unique<Program>(std::move(planned), find, workers_);
  }

  Graph forward_;
  TrainerOptions options_;
  OpRegistry ops_;
  KernelTable kernels_;
  Workers workers_;
  std::unique_ptr<ParameterStore> store_;
  std::unique_ptr<Program> backward_, loss_, squares_, update_;
  Profile* profile_ = nullptr;
};

Trainer::Trainer(const Graph& forward, const WeightSource& weights, BackendSet backends,
                 TrainerOptions options)
    : machinery_(std::make_unique<Machinery>(forward, weights, std::move(backends), std::move(options))) {}

Trainer::~Trainer() = default;

std::span<const Parameter> Trainer::parameters() const { return machinery_->store().parameters(); }
void Trainer::values_changed() { machinery_->store().round_values(); }
int Trainer::threads() const { return machinery_->workers().count(); }
const Plan& Trainer::backward_plan() const { return machinery_->backward().plan(); }
void Trainer::profile_into(Profile* profile) { machinery_->profile_into(profile); }

double Trainer::accumulate(const Batch& batch, double share, const GradientsReady& ready) {
  Program& program = machinery_->backward();
  fill(program, batch, share);
  size_t next_node = 0;
  if (ready) {
    for (const auto& [end_node, gradients] : machinery_->store().buckets()) {
      program.run(std::exchange(next_node, end_node), end_node);
      ready(gradients);
    }
  }
  machinery_->finish(program, next_node);
  return sum_of(program, names::loss);
}

double Trainer::evaluate(const Batch& batch) {
  Program& program = machinery_->loss();
  fill(program, batch, 1);
  machinery_->finish(program);
  return sum_of(program, names::loss);
}

double Trainer::gradient_norm() {
  Program& program = machinery_->squares();
  machinery_->finish(program);
  double total = 0;
  for (const Parameter& parameter : parameters())
    total += sum_of(program, parameter.weight.name + suffixes::squares);
  return std::sqrt(total);
}

void Trainer::update(int64_t earlier_updates, double learning_rate, double factor) {
  Program& program = machinery_->update();
  as_span<float>(program.buffer("rate"))[0] = static_cast<float>(learning_rate);
  as_span<float>(program.buffer("factor"))[0] = static_cast<float>(factor);
  as_span<int32_t>(program.buffer("count"))[0] = static_cast<int32_t>(earlier_updates);
  machinery_->finish(program);

  const std::span<float> gradients = machinery_->store().gradients();
  const auto boundary = [&](int worker) { return gradients.data() + gradients.size() * worker / threads(); };
  machinery_->workers().run([&](int worker) { std::fill(boundary(worker), boundary(worker + 1), 0.0F); });
}

}  // namespace ck
