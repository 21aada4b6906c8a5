// A plugin's state that is not stored by position, and so has no way back.
#include <array>

#include "graphs/graphs.hpp"
#include "model/random_weights.hpp"
#include "scripted_jobs.hpp"

namespace ck::test {
namespace {

void add_up_rows(const ck_call* call) {
  const ck_tensor* const* args = call->node->args;
  const auto floats = [&](size_t arg) { return static_cast<float*>(args[arg]->data); };
  const int64_t width = args[0]->shape[1];
  for (int64_t t = 0; t < args[0]->shape[0]; ++t) {
    for (int64_t e = call->begin[0]; e < call->end[0]; ++e)
      floats(1)[t * width + e] = floats(2)[e] += floats(0)[t * width + e];
  }
}

BackendSet with_running_sum() {
  static constexpr ck_dtype_set fp32 = bit(DType::fp32);
  static constexpr std::array dtypes{fp32, fp32, fp32};
  static const ck_arg_spec input{sizeof(ck_arg_spec), "input", "te", fp32, CK_ARG_IN, 0, 0};
  static const ck_arg_spec out{sizeof(ck_arg_spec), "out", "te", fp32, CK_ARG_OUT, 0, 0};
  static const ck_arg_spec sum{sizeof(ck_arg_spec), "sum", "e", fp32, CK_ARG_STATE, 0, 0};
  Backend plugin{.name = "sums"};
  plugin.ops.push_back({.op = {.name = "sums.sum", .loops = "e"}, .args = {input, out, sum}});
  plugin.kernels.push_back(
      {.name = "sum", .op = "sums.sum", .dtypes = dtypes.data(), .arg_count = 3, .run = add_up_rows});
  BackendSet set = select_backends("scalar", true);
  set.backends.push_back(std::make_shared<Backend>(plugin));
  return set;
}

Graph summing_model() {
  Graph graph{.dimensions = {{"tokens", 1}, {"context", 50}, {"width", small_vocab}}};
  add_buffer(graph, "tokens", Role::input, {"tokens"});
  buffer_named(graph, "tokens").dtype = DType::int32;
  add_buffer(graph, "table", Role::weight, {"width", "width"});
  add_buffer(graph, "x", Role::activation);
  add_buffer(graph, "sum", Role::state, {"width"});
  add_buffer(graph, "logits", Role::output);
  add_node(graph, "embedding", {{"table", "table"}, {"ids", "tokens"}, {"out", "x"}});
  add_node(graph, "sums.sum", {{"input", "x"}, {"sum", "sum"}, {"out", "logits"}});
  return graph;
}

}  // namespace

BOOST_AUTO_TEST_CASE(running_state_is_continued_or_starts_from_zero) {
  Engine engine(summing_model(), std::make_shared<RandomWeights>(1), with_running_sum());
  Scheduler scheduler(engine, {.parallel = 4});
  const std::array jobs{submit(scheduler, {1, 2, 3, 4}, 2), submit(scheduler, {1, 2, 3, 4, 5, 6, 7}, 6),
                        submit(scheduler, {1, 2, 9, 8, 7, 6}, 3)};
  for (const auto& job : jobs) job->guesses.emplace(1);
  run_all(scheduler);
  BOOST_TEST(jobs[1]->ending->cached == 4);
  BOOST_TEST(jobs[2]->ending->cached == 0);
  for (const auto& job : jobs) {
    Sequence alone(engine, {});
    BOOST_TEST((job->is_done() && has_the_bits_of(alone, *job)));
    BOOST_TEST(fails_with("cannot be taken back", [&] { alone.rewind(1); }));
  }
}

}  // namespace ck::test
