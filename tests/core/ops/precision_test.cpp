#include "ops/precision.hpp"

#include "graphs/graphs.hpp"
#include "helpers/testing.hpp"

namespace ck::test {
namespace {

/// One node with a stack of matrices, another weight of that rank, and state of the given kind.
Graph mixer_as(DType dtype, StateKind kind) {
  OpRegistry ops;
  ops.add({.name = "mixer",
           .args = {{.name = "stack",
                     .axes = "enk",
                     .dtypes = bit(DType::fp32) | bit(DType::bf16) | quantized_dtypes},
                    {.name = "taps", .axes = "enk"},
                    {.name = "memory", .direction = Direction::state, .axes = "k"}},
           .state = kind});
  Graph graph{.dimensions = {{"width", 32}}};
  for (const char* name : {"stack", "tied", "taps"})
    add_buffer(graph, name, Role::weight, {"width", "width", "width"});
  buffer_named(graph, "tied").alias_of = "stack";
  add_buffer(graph, "memory", Role::state, {"width"});
  add_node(graph, "mixer", {{"stack", "tied"}, {"taps", "taps"}, {"memory", "memory"}});
  set_weight_dtype(graph, dtype, ops);
  return graph;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(precision_policy)

BOOST_AUTO_TEST_CASE(a_stack_of_matrices_follows_the_model_if_its_op_can_take_that) {
  for (const DType dtype : {DType::bf16, DType::q8_0}) {
    Graph graph = mixer_as(dtype, StateKind::running);
    BOOST_TEST((buffer_named(graph, "stack").dtype == dtype));
    BOOST_TEST((buffer_named(graph, "tied").dtype == dtype));
    BOOST_TEST((buffer_named(graph, "taps").dtype == DType::fp32));
  }
}

BOOST_AUTO_TEST_CASE(a_matrix_takes_only_a_dtype_that_suits_all_its_uses) {
  OpRegistry ops;
  ops.add({.name = "choose",
           .args = {{.name = "scores", .axes = "tk", .decides = true},
                    {.name = "table", .axes = "nk", .dtypes = bit(DType::fp32) | quantized_dtypes},
                    {.name = "floats", .axes = "nk", .dtypes = bit(DType::fp32) | bit(DType::bf16)},
                    {.name = "biases", .axes = "nk"}}});
  Graph graph{.dimensions = {{"width", 32}}};
  for (const char* name : {"router", "table", "floats", "biases"})
    add_buffer(graph, name, Role::weight, {"width", "width"});
  for (const char* name : {"x", "scores"}) add_buffer(graph, name, Role::activation, {"width", "width"});
  add_node(graph, "linear", {{"input", "x"}, {"weight", "router"}, {"out", "scores"}});
  add_node(graph, "choose",
           {{"scores", "scores"}, {"table", "table"}, {"floats", "floats"}, {"biases", "biases"}});
  set_weight_dtype(graph, DType::bf16, ops);
  set_weight_dtype(graph, DType::q8_0, ops);
  BOOST_TEST((buffer_named(graph, "router").dtype == DType::bf16));
  BOOST_TEST((buffer_named(graph, "table").dtype == DType::q8_0));
  BOOST_TEST((buffer_named(graph, "floats").dtype == DType::bf16));
  BOOST_TEST((buffer_named(graph, "biases").dtype == DType::fp32));
}

BOOST_AUTO_TEST_CASE(running_state_is_not_narrowed) {
  Graph running = mixer_as(DType::bf16, StateKind::running);
  BOOST_TEST((buffer_named(running, "memory").dtype == DType::fp32));
  Graph cached = mixer_as(DType::bf16, StateKind::by_position);
  BOOST_TEST((buffer_named(cached, "memory").dtype == DType::fp16));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
