#include "train/step/trainer.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "runtime/text_model.hpp"
#include "support/error.hpp"
#include "train/step/optimizer_graph.hpp"
#include "train/step/parameter_store.hpp"

namespace ck {
namespace {

double sum_of(const Program& program, std::string_view output) {
  const auto values = as_span<const float>(program.buffer(output));
  return std::accumulate(values.begin(), values.end(), 0.0);
}

/// Of the lengths that were used last.
constexpr size_t kept_programs = 32;

// Kernels are chosen by shape, and so is what gets fused. So each plan has its own numbers of nodes.
size_t end_of_use(const Plan& plan, const ParameterStore& store, std::span<float> gradients) {
  const std::span<std::byte> bytes = std::as_writable_bytes(gradients);
  for (size_t end = plan.nodes.size(); end > 0; --end) {
    bool is_used = false;
    plan.nodes[end - 1].op.for_each(Direction::state, [&](const Operand& sum) {
      if (sum.role != Role::grad) return;
      const std::byte* start = store.find(sum.buffer);
      is_used = is_used || (start >= bytes.data() && start < bytes.data() + bytes.size());
    });
    if (is_used) return end;
  }
  return 0;
}

/// Empty if the graph has no such input.
std::span<int32_t> optional_input(const Program& program, std::string_view name) {
  const bool has_it = std::ranges::any_of(program.plan().graph.buffers, [&](const Buffer& buffer) {
    return buffer.role == Role::input && buffer.name == name;
  });
  return has_it ? as_span<int32_t>(program.buffer(name)) : std::span<int32_t>();
}

// transformers also reads a sequence's last label, so that counts.
void fill_lengths(std::span<int32_t> lengths, std::span<const int32_t> positions) {
  for (size_t t = lengths.size(); t-- > 0;) {
    const bool is_last = t + 1 == lengths.size() || positions[t + 1] == 0;
    lengths[t] = is_last ? positions[t] + 2 : lengths[t + 1];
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
  fill_lengths(optional_input(program, lengths_input), batch.positions);
  const std::span<int32_t> keys = optional_input(program, dropout_keys_input);
  if (batch.keys.size() < keys.size()) fail("dropout needs a key for each token of a batch");
  std::copy_n(batch.keys.begin(), keys.size(), keys.begin());
  for (size_t t = 0; t < labels.size(); ++t) {
    const bool labelled = batch.labels[t] != Batch::no_label;
    labels[t] = labelled ? batch.labels[t] : 0;
    shares[t] = labelled ? static_cast<float>(share) : 0;
  }
}

}  // namespace

Trainer::Trainer(Graph forward, const WeightSource& weights, BackendSet backends, TrainerOptions options)
    : options_(std::move(options)),
      planner_(std::move(forward), options_.backward, std::move(backends), options_.threads),
      runner_(Workers(options_.threads), kept_programs) {
  planner_.leave_tables_in_files(weights);
  Plan planned = planner_.backward(options_.tokens);
  store_ = std::make_unique<ParameterStore>(planned, weights, threads());
  backward_ = bind(fmt::format("backward {}", options_.tokens), std::move(planned));
}

Trainer::~Trainer() = default;

std::shared_ptr<Program> Trainer::bind(const std::string& name, Plan planned) {
  planner_.disuse().add(planned);
  return runner_.add(name, std::move(planned), [this](const Operand& operand, const ck_layout*) {
    return store_->find(operand.buffer);
  });
}

std::shared_ptr<Program> Trainer::program_for(const Batch& batch, double share, bool with_gradients) {
  const int64_t tokens = std::ssize(batch.tokens);
  if (tokens < 1 || tokens > options_.tokens) fail("a batch must hold from 1 to {} tokens", options_.tokens);
  const std::string name = fmt::format("{} {}", with_gradients ? "backward" : "loss", tokens);
  std::shared_ptr<Program> program = runner_.find(name);
  if (!program) program = bind(name, with_gradients ? planner_.backward(tokens) : planner_.loss(tokens));
  fill(*program, batch, share);
  return program;
}

std::span<const Parameter> Trainer::parameters() const { return store_->parameters(); }
void Trainer::values_changed() { store_->round_values(); }

double Trainer::accumulate(const Batch& batch, double share, const GradientsReady& ready) {
  const std::shared_ptr<Program> program = program_for(batch, share, true);
  size_t next_node = 0;
  if (ready) {
    for (const std::span<float> bucket : store_->buckets()) {
      const size_t end_node = end_of_use(program->plan(), *store_, bucket);
      if (end_node > next_node) program->run(std::exchange(next_node, end_node), end_node);
      ready(bucket);
    }
  }
  runner_.run(*program, next_node);
  return sum_of(*program, names::loss);
}

double Trainer::evaluate(const Batch& batch) {
  const std::shared_ptr<Program> program = program_for(batch, 1, false);
  runner_.run(*program);
  return sum_of(*program, names::loss);
}

double Trainer::gradient_norm() {
  if (!squares_) squares_ = bind("squares", planner_.plan(squares_graph(parameters())));
  Program& program = *squares_;
  runner_.run(program);
  double total = 0;
  for (const Parameter& parameter : parameters())
    total += sum_of(program, parameter.weight.name + suffixes::squares);
  return std::sqrt(total);
}

void Trainer::update(int64_t earlier_updates, double learning_rate, double factor) {
  if (!update_) {
    update_ = bind("update", planner_.plan(update_graph(parameters(), options_.adamw)));
    planner_.disuse().settle();
  }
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
