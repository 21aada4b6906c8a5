// What a run takes of time and memory. Work is counted, and never timed.
#include <fmt/format.h>

#include "cktrain/training.hpp"
#include "host/available_memory.hpp"
#include "host/resources.hpp"
#include "train/run/learner.hpp"

namespace ck::test {
namespace {

/// While it lives, all memory but so many bytes counts as taken.
class ScarceMemory {
 public:
  explicit ScarceMemory(int64_t left) {
    // Only what is counted beyond the resident memory lowers the available one.
    while (available_memory() > left) {
      const int64_t more = available_memory() - left + (1 << 10);
      count_as_taken(more);
      taken_ += more;
    }
  }
  ~ScarceMemory() { count_as_taken(-taken_); }

 private:
  int64_t taken_ = 0;
};

struct Cost : Training {
  Cost() {
    model = write("new/config.json", R"({"model_type": "llama", "hidden_size": 32, "num_attention_heads": 1,
        "intermediate_size": 64, "num_hidden_layers": 8, "vocab_size": 101})");
  }

  void add_long_record() {
    data = write("long.jsonl", fmt::format("{}{{\"input_ids\": [{}]}}\n", bytes("data.jsonl"),
                                           fmt::join(std::vector<int>(1000, 5), ",")));
  }

  Learner learner(bool recompute = false, Profile* profile = nullptr) {
    return {open_base_model(model, {}, 0),
            {.data = data, .shuffle = false, .batch = 4},
            {.backends = select_backends("auto"), .threads = 1, .recompute = recompute, .profile = profile},
            alone,
            0};
  }

  double flops_of_first_step(int64_t batch_tokens) {
    Profile profile;
    Learner run = learner(false, &profile);
    run.load(batch_tokens);
    run.compute_gradients(0);
    double flops = 0;
    for (const Profile::Row& row : profile.rows()) flops += row.flops;
    return flops;
  }

  Ranks alone;
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(cktrain_cost, Cost)

BOOST_AUTO_TEST_CASE(a_long_record_adds_no_work_to_other_steps) {
  const double without = flops_of_first_step(0);
  add_long_record();
  BOOST_TEST(flops_of_first_step(0) <= without);
  BOOST_TEST(flops_of_first_step(999) > 10 * without);
}

BOOST_AUTO_TEST_CASE(recomputation_is_chosen_when_memory_needs_it) {
  add_long_record();
  const RunEstimate plain = learner().estimate();
  const RunEstimate lean = learner(true).estimate();
  BOOST_TEST((plain.fits && !plain.recompute && plain.seconds > 0));
  BOOST_TEST_REQUIRE(lean.memory_bytes < plain.memory_bytes * 2 / 3);
  Learner asked = learner(true);
  asked.load();
  Learner chosen = learner();
  {
    const ScarceMemory scarce(lean.memory_bytes / 2);
    BOOST_TEST(!chosen.estimate().fits);
    BOOST_CHECK_THROW(chosen.load(), OutOfMemory);
  }
  const ScarceMemory scarce(plain.memory_bytes - 1);
  BOOST_TEST(chosen.estimate().memory_bytes == lean.memory_bytes);
  chosen.load();
  BOOST_TEST(chosen.trainer().backward_plan().nodes.size() == asked.trainer().backward_plan().nodes.size());
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
