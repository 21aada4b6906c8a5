// How work spreads over threads, as far as that shows without timing it.
#include <algorithm>

#include "helpers/testing.hpp"
#include "models/models.hpp"
#include "runtime/usual_step.hpp"
#include "support/arithmetic.hpp"

namespace ck::test {
namespace {

// The layers are all alike, so two stand for the 32. The last is special: it computes one row.
Model shape_of_7b(int kv_heads, DType dtype) {
  const TempDir dir;
  const std::string config = fmt::format(R"({{"model_type": "llama", "hidden_size": 4096,
      "num_attention_heads": 32, "num_key_value_heads": {}, "intermediate_size": 11008,
      "num_hidden_layers": 2, "vocab_size": 32000, "max_position_embeddings": 4096}})",
                                         kv_heads);
  return open_model(dir.write("config.json", config), {.dtype = dtype, .without_weights = true});
}

// The rounds of equal tasks that the busiest core takes, as a multiple of a perfectly even share.
double unevenness(const PlannedNode& planned, int64_t cores) {
  const int64_t tasks =
      std::max(planned.loops.task_count(), planned.stage_loops ? planned.stage_loops->task_count() : 0);
  return static_cast<double>(round_up(tasks, cores)) / static_cast<double>(tasks);
}

int64_t tile_count(const PlannedNode& planned) {
  const Shape extents = planned.op.loop_extents();
  int64_t tiles = 1;
  for (size_t i = 0; i < extents.size(); ++i) tiles *= ceil_div(extents[i], planned.kernel.plan.tiles[i]);
  return std::max(tiles, planned.kernel.plan.stage_items);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(threads)

BOOST_AUTO_TEST_CASE(every_large_op_of_a_7b_model_spreads_over_64_cores) {
  constexpr int cores = 64;
  constexpr double large = 4e6;
  for (const std::string& backend : usable_backends()) {
    if (backend == "scalar") continue;
    for (const auto& [kv_heads, dtype] : {std::pair{32, DType::bf16}, {8, DType::fp32}, {8, DType::q4_0}}) {
      const auto engine = engine_for(shape_of_7b(kv_heads, dtype), backend);
      for (const Mode mode : {Mode::prefill, Mode::decode}) {
        const Plan plan = engine->plan({usual_step(engine->graph(), mode, 0, default_context), cores});
        for (size_t i = 0; i < plan.nodes.size(); ++i) {
          const PlannedNode& planned = plan.nodes[i];
          if (planned.op.flops() + planned.op.bytes() < large) continue;
          BOOST_TEST_CONTEXT(plan.graph.nodes[i].kernel << " at " << plan.graph.nodes[i].name) {
            BOOST_TEST(tile_count(planned) >= cores);
            BOOST_TEST(unevenness(planned, cores) < 1.5);
          }
        }
      }
    }
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
