#include "ops/validate.hpp"

#include "graphs/graphs.hpp"
#include "helpers/testing.hpp"

namespace ck::test {
namespace {

struct Fault {
  const char* message;
  void (*plant)(Graph&);
};

void expect_refusals(std::initializer_list<Fault> faults) {
  BOOST_CHECK_NO_THROW(validate(gated_mlp(), OpRegistry()));
  for (const Fault& fault : faults) {
    Graph graph = gated_mlp();
    fault.plant(graph);
    BOOST_TEST(fails_with(fault.message, [&] { validate(graph, OpRegistry()); }));
  }
}

}  // namespace

BOOST_AUTO_TEST_SUITE(validation)

BOOST_AUTO_TEST_CASE(faults_in_buffers) {
  expect_refusals({
      {"buffer 'x' is declared twice", [](Graph& g) { add_buffer(g, "x", Role::input); }},
      {"buffer 'z': unknown dimension 'depth'", [](Graph& g) { add_buffer(g, "z", Role::input, {"depth"}); }},
      {"buffer 'x': 'width' gives 21, which 2", [](Graph& g) { buffer_named(g, "x").shape[1].div = 2; }},
      {"buffer 'x': the size", [](Graph& g) { buffer_named(g, "x").shape.assign(16, {"inner"}); }},
      {"buffer 'n': only an input can be int32", [](Graph& g) { buffer_named(g, "n").dtype = DType::int32; }},
      {"buffer 'z': it outlives a step", [](Graph& g) { add_buffer(g, "z", Role::state); }},
      {"buffer 'w_up': its target 'w_up' is an alias",
       [](Graph& g) { buffer_named(g, "w_up").alias_of = "w_up"; }},
      {"buffer 'w_up': its shape [37, 21] does not fit",
       [](Graph& g) { buffer_named(g, "w_up").alias_of = "w_down"; }},
      {"buffer 'gate': its shape [3, 37] does not fit",
       [](Graph& g) { buffer_named(g, "gate").alias_of = "n"; }},
      {"buffer 'n': a buffer of role activation cannot",
       [](Graph& g) { buffer_named(g, "n").alias_of = "gamma"; }},
      {"buffer 'z': it is an output, but no node writes it",
       [](Graph& g) { add_buffer(g, "z", Role::output); }},
      {"'q_width' must be 'num_heads' times",
       [](Graph& g) { g.dimensions.insert({{"num_heads", 3}, {"head_dim", 6}, {"q_width", 36}}); }},
      {"config.num_layers disagrees", [](Graph& g) { g.config["num_layers"] = int64_t{2}; }},
      {"config.vocab_size disagrees with dimension 'vocab', which is 5",
       [](Graph& g) {
         g.config["vocab_size"] = int64_t{6};
         g.dimensions["vocab"] = 5;
       }},
  });
}

BOOST_AUTO_TEST_CASE(faults_in_nodes) {
  expect_refusals({
      {"node 'up': unknown op 'lineer'", [](Graph& g) { node_named(g, "up").op = "lineer"; }},
      {"node 'up': there is no buffer 'w'", [](Graph& g) { rebind(g, "up", "weight", "w"); }},
      {"node 'up': argument 'out' is not bound", [](Graph& g) { node_named(g, "up").bindings.pop_back(); }},
      {"node 'up': op 'linear' has no argument 'w'",
       [](Graph& g) { node_named(g, "up").bindings[1].arg = "w"; }},
      {"node 'up': argument 'input' is bound twice",
       [](Graph& g) { node_named(g, "up").bindings[1].arg = "input"; }},
      {"node 'up': weight 'w_down': its shape is [21, 37], but axis 1 must be 21 to fit input 'n' [3, 21]",
       [](Graph& g) { rebind(g, "up", "weight", "w_down"); }},
      {"node 'up': weight 'gamma': its shape is [21], but it must have 2 axes",
       [](Graph& g) { rebind(g, "up", "weight", "gamma"); }},
      {"node 'n': gamma 'gamma': it is fp16, but must be fp32",
       [](Graph& g) { buffer_named(g, "gamma").dtype = DType::fp16; }},
      {"node 'n': out 'x': a buffer of role input cannot be written",
       [](Graph& g) { rebind(g, "n", "out", "x"); }},
      {"node 'up': it writes buffer 'gate', as node 'gate' does",
       [](Graph& g) { rebind(g, "up", "out", "gate"); }},
      {"node 'n': it reads buffer 'y', which no earlier node writes",
       [](Graph& g) { rebind(g, "n", "input", "y"); }},
      {"node 'n': attribute 'eps' is missing", [](Graph& g) { node_named(g, "n").attrs.clear(); }},
      {"node 'n': config has no 'rms_norm_eps'", [](Graph& g) { g.config.clear(); }},
      {"node 'n': attribute 'eps': expected a number", [](Graph& g) { g.config["rms_norm_eps"] = "small"; }},
      {"node 'up': unknown attribute 'alpha'", [](Graph& g) { node_named(g, "up").attrs["alpha"] = 1.0; }},
      {"node 'silu': attribute 'function': expected one of none, silu",
       [](Graph& g) { node_named(g, "silu").attrs["function"] = "mish"; }},
      {"node 'up': unknown condition \"tokens > 1\"",
       [](Graph& g) { node_named(g, "up").condition = "tokens > 1"; }},
      {"node 'gated': it reads buffer 'up'",
       [](Graph& g) { node_named(g, "up").condition = "prefill_only"; }},
  });
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
