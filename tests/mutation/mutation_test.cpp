// Graphs with random edits are either refused with an Error, or stay within their buffers.
// CKERNEL_MUTANTS sets how many are tried, and --log_level=message prints the counts.
#include <algorithm>
#include <array>
#include <cstring>

#include <fmt/format.h>

#include "einsum/expression.hpp"
#include "einsum/tensor_operation.hpp"
#include "fenced.hpp"
#include "graphs/graphs.hpp"
#include "helpers/testing.hpp"
#include "model/config.hpp"
#include "model/random_weights.hpp"
#include "models/models.hpp"
#include "mutate.hpp"
#include "ops/precision.hpp"
#include "train/step/trainer.hpp"

namespace ck::test {
namespace {

using conformance::Edge;
using conformance::Random;

constexpr int64_t most_bytes = 4 << 20;

int64_t mutant_count() {
  const char* wanted = std::getenv("CKERNEL_MUTANTS");
  return wanted == nullptr ? 3000 : std::stoll(wanted);
}

/// Any other exception than an Error ends the test.
bool succeeds(const auto& action) {
  try {
    action();
    return true;
  } catch (const Error&) {
    return false;
  }
}

// What repeats a dimension is left out, so that one edit can change it.
Graph decoder(std::string_view config, DType dtype) {
  Graph graph = build_graph(read_config(Json::parse(config, "config")));
  set_weight_dtype(graph, dtype);
  std::erase_if(graph.config, [](const auto& entry) {
    return std::holds_alternative<int64_t>(entry.second) && entry.first != "head_dim";
  });
  graph.dimensions.erase("num_heads");
  return graph;
}

std::vector<Graph> originals() {
  constexpr const char* llama = R"({"model_type": "llama", "num_hidden_layers": 1, "vocab_size": 37,
      "hidden_size": 32, "num_attention_heads": 2, "num_key_value_heads": 1, "intermediate_size": 64,
      "max_position_embeddings": 40, "tie_word_embeddings": true})";
  constexpr const char* gpt2 = R"({"model_type": "gpt2", "n_layer": 1, "vocab_size": 19, "n_embd": 9,
      "n_head": 3, "n_positions": 40})";
  std::vector<Graph> graphs{
      decoder(llama, DType::bf16),
      decoder(llama, DType::q4_0),
      decoder(gpt2, DType::fp32),
      gated_mlp(),
      einsum::build_graph(einsum::parse("ab,bc,cd->da", "a=3,b=17,c=5,d=33")),
      einsum::build_graph(einsum::parse("abc,acd->abd", "a=2,b=7,c=9,d=4"), DType::bf16),
      einsum::build_graph(einsum::parse("aab,c->cb", "a=3,b=4,c=5"))};
  for (const auto& [original, mode] : {std::pair{0, Mode::decode},
                                       {1, Mode::prefill},
                                       {0, Mode::backward},
                                       {2, Mode::backward},
                                       {3, Mode::backward},
                                       {4, Mode::backward}}) {
    graphs.push_back(Engine(graphs[original], nullptr, select_backends()).plan({{mode}}).graph);
  }
  return graphs;
}

std::vector<int32_t> random_indices(int64_t count, const Graph& graph, Random& random) {
  std::vector<int32_t> indices(count);
  const int64_t end = random.pick(std::array{1, 3, 19});
  for (int32_t& index : indices) index = static_cast<int32_t>(random.below(end));
  if (random.one_in(4)) {
    const int64_t limit =
        std::next(graph.dimensions.begin(), random.below(std::ssize(graph.dimensions)))->second;
    indices[random.below(count)] =
        static_cast<int32_t>(random.pick(std::array<int64_t, 5>{limit - 1, limit, -1, INT32_MAX, INT32_MIN}));
  }
  return indices;
}

Tensor random_input(const Buffer& buffer, const Graph& graph, Random& random) {
  Tensor tensor{buffer.dtype, graph.shape_of(buffer)};
  const int64_t count = element_count(tensor.shape);
  tensor.bytes.resize(byte_size(buffer.dtype, count));
  if (buffer.dtype == DType::int32) {
    std::memcpy(tensor.bytes.data(), random_indices(count, graph, random).data(), tensor.bytes.size());
  } else {
    std::vector<float> values(count);
    for (float& value : values) value = random.real();
    convert(DType::fp32, values.data(), buffer.dtype, tensor.bytes.data(), count);
  }
  return tensor;
}

bool is_small(const Plan& plan) {
  double flops = 0;
  for (const PlannedNode& planned : plan.nodes) {
    // Only a large table stays in its file.
    if (!planned.unloaded.empty()) return false;
    flops += planned.op.flops();
  }
  const auto fits = [](int64_t bytes) { return bytes <= most_bytes; };
  return flops < 1e7 && std::ranges::all_of(plan.memory.totals, fits) && fits(plan.shared_bytes) &&
         fits(plan.workspace_bytes);
}

/// One graph, and the ways in which it can be used. Each says whether it ran.
class Trial {
 public:
  Trial(Graph graph, const BackendSet& backends, Random& random)
      : backends_(backends), random_(random), engine_(std::move(graph), weights_, backends) {}

  /// The fenced run has other cuts of the loops, and shares no memory. So the same bits also show that no
  /// two live values overlap in the arena, and that nothing is read before it is written.
  bool evaluate() {
    Session session(engine_, 1);
    ByName<Tensor> inputs;
    ByName<Tensor> outputs;
    const auto run = [&] {
      const Plan sizes = small_plan(graph().mode.value_or(Mode::prefill));
      for (const Buffer& buffer : sizes.graph.buffers) {
        if (buffer.role == Role::input) inputs[buffer.name] = random_input(buffer, sizes.graph, random_);
      }
      if (!is_small(session.plan(session.lowering_for(inputs)))) fail("it is too large to try");
      outputs = session.evaluate(inputs);
    };
    if (!succeeds(run)) return false;
    const auto fenced = run_fenced(engine_.plan({session.lowering_for(inputs), 5}), engine_.weights(), inputs,
                                   random_.one_in(4) ? Edge::start : Edge::end);
    for (const auto& [name, tensor] : outputs) BOOST_TEST((fenced.at(name) == tensor.bytes), name);
    return true;
  }

  bool differentiate() {
    std::optional<Trial> backward;
    const auto derive = [&] { backward.emplace(small_plan(Mode::backward).graph, backends_, random_); };
    return !graph().mode && succeeds(derive) && backward->evaluate();
  }

  bool generate() {
    return succeeds([&] {
      Sequence sequence(engine_, {.threads = 1});
      for (const int64_t count : {tokens_, int64_t{1}}) {
        const Logits wanted = random_.pick(std::array{Logits::none, Logits::last, Logits::all});
        if (!is_small(
                sequence.session().plan(sequence.lowering_for(count, count == 1 ? Logits::last : wanted))))
          fail("it is too large to try");
        sequence.step(random_indices(count, graph(), random_), wanted);
      }
    });
  }

  bool train() {
    return succeeds([&] {
      small_plan(Mode::backward);
      Trainer trainer(graph(), *weights_, backends_, {tokens_, 1, {.recompute = random_.one_in(2)}});
      const auto indices = [&] { return random_indices(tokens_, graph(), random_); };
      const Batch batch{indices(), indices(), indices()};
      trainer.accumulate(batch, 1);
      trainer.update(0, 0.1, 1 / trainer.gradient_norm());
      trainer.evaluate(batch);
    });
  }

 private:
  const Graph& graph() const { return engine_.graph(); }

  Plan small_plan(Mode mode) const {
    Plan plan = engine_.plan({{mode, {{names::tokens, tokens_}, {names::output_tokens, tokens_}}}});
    if (!is_small(plan)) fail("it is too large to try");
    return plan;
  }

  const BackendSet& backends_;
  Random& random_;
  int64_t tokens_ = random_.pick(std::array{1, 2, 7, 33});
  std::shared_ptr<const WeightSource> weights_ = std::make_shared<RandomWeights>(1);
  Engine engine_;
};

std::vector<BackendSet> all_backends() {
  std::vector<BackendSet> sets;
  for (const std::string& name : usable_backends()) sets.push_back(select_backends(name));
  return sets;
}

loops::Dimensions random_loops(Random& random) {
  loops::Dimensions dimensions(1 + random.below(4));
  const auto stride = [&] { return random.pick(std::array<int64_t, 8>{0, 1, 1, 2, 5, 33, 200, 1100}); };
  const int64_t first_prim = random.below(std::ssize(dimensions) + 1);
  for (int64_t i = 0; loops::Dimension & d : dimensions) {
    using enum loops::DimType;
    d = {random.pick(std::array{c, m, n, k}), i++ < first_prim ? loops::ExecType::seq : loops::ExecType::prim,
         random.pick(std::array{1, 2, 3, 5, 33})};
    if (d.type != n) d.stride_in0 = stride();
    if (d.type != m) d.stride_in1 = stride();
    if (d.type != k) d.stride_out = stride();
    if (d.type != k) d.stride_bias = stride();
  }
  return dimensions;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(mutation)

BOOST_AUTO_TEST_CASE(a_mutated_graph_is_refused_or_stays_in_its_buffers) {
  const std::vector<Graph> graphs = originals();
  const std::vector<std::string> names = usable_backends();
  const std::vector<BackendSet> backends = all_backends();
  static constexpr std::array uses{&Trial::evaluate, &Trial::differentiate, &Trial::generate, &Trial::train};
  struct Tally {
    int64_t tried = 0;
    int64_t accepted = 0;
    std::array<int64_t, uses.size()> ran{};
  };
  ByName<Tally> tallies;
  for (int64_t seed = 0; seed < mutant_count(); ++seed) {
    BOOST_TEST_CHECKPOINT("mutant " << seed);
    BOOST_TEST_INFO_SCOPE("mutant " << seed);
    Random random(seed, "graphs");
    Graph graph = random.pick(graphs);
    do mutate(graph, random);
    while (random.one_in(3));
    const size_t chosen = seed % backends.size();
    Tally& tally = tallies[names[chosen]];
    ++tally.tried;
    std::optional<Trial> trial;
    if (!succeeds([&] { trial.emplace(std::move(graph), backends[chosen], random); })) continue;
    ++tally.accepted;
    for (size_t use = 0; use < uses.size(); ++use) tally.ran[use] += ((*trial).*uses[use])() ? 1 : 0;
  }
  for (const auto& [name, tally] : tallies) {
    const std::string counts = fmt::format("{}: {} tried, {} accepted, and {} ran in each use", name,
                                           tally.tried, tally.accepted, fmt::join(tally.ran, ", "));
    BOOST_TEST_MESSAGE(counts);
    BOOST_TEST(std::ranges::min(tally.ran) > tally.tried / 100, counts);
  }
}

BOOST_AUTO_TEST_CASE(loops_with_any_strides_are_refused_or_stay_in_their_tensors) {
  const std::vector<BackendSet> backends = all_backends();
  Workers workers(1);
  int64_t ran = 0;
  for (int64_t seed = 0; seed < mutant_count() / 4; ++seed) {
    BOOST_TEST_CHECKPOINT("loops " << seed);
    Random random(seed, "loops");
    loops::Dimensions dimensions = random_loops(random);
    const DType dtype = random.one_in(2) ? DType::fp32 : DType::bf16;
    std::deque<conformance::Guarded> tensors;
    for (const auto stride : loops::all_strides) {
      int64_t elements = 1;
      for (const loops::Dimension& d : dimensions) elements += d.*stride * (d.size - 1);
      tensors.emplace_back("a tensor", byte_size(dtype, elements), 1,
                           random.one_in(4) ? Edge::start : Edge::end);
    }
    if (random.one_in(4))
      dimensions[0].*random.pick(loops::all_strides) +=
          random.pick(std::array<int64_t, 3>{1, -2, INT64_MAX / 2});
    const einsum::Primitives primitives{
        static_cast<einsum::FirstTouch>(random.below(3)),
        random.one_in(2) ? CK_MAIN_CONTRACT : static_cast<int>(random.below(8))};
    ran += succeeds([&] {
      einsum::TensorOperation(dimensions, dtype, primitives, random.pick(backends), workers)
          .run({tensors[0].bytes(), tensors[1].bytes(), tensors[2].bytes(), tensors[3].bytes()});
    });
    for (const conformance::Guarded& tensor : tensors) tensor.check_margins();
  }
  BOOST_TEST_MESSAGE(ran << " nests of loops ran");
  BOOST_TEST(ran > mutant_count() / 20);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
