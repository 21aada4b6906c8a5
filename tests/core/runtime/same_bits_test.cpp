// Whatever else happens in a scheduler, a job gets the logits that it would get alone.
#include <algorithm>
#include <array>

#include "edited_models.hpp"
#include "runtime/state_range.hpp"

namespace ck::test {
namespace {

/// What the rounds have met, so that the test cannot pass by avoiding it.
struct Met {
  int64_t set_aside = 0;
  int64_t cancelled = 0;
  int64_t cached = 0;
  int64_t accepted = 0;
  int64_t rejected = 0;
  int64_t longest = 0;
};

constexpr int64_t mix_context = 768;

// Each starts as an earlier one did, with that one's answer too. Most answers cross into a new page.
std::vector<std::shared_ptr<ScriptedJob>> related_jobs(std::mt19937& random) {
  std::vector<std::shared_ptr<ScriptedJob>> jobs;
  for (int i = 0; i < 7; ++i) {
    std::vector<int32_t> script = i == 0 ? std::vector<int32_t>() : jobs[random() % jobs.size()]->script;
    const size_t prompt_size = (i == 0 ? 5 : 1 + random() % 3) * PageTable::slots - 20 + random() % 24;
    script.resize(std::min({script.size(), prompt_size, static_cast<size_t>(random() % 400)}));
    const size_t more = prompt_size - script.size() + 8 + random() % 24;
    jobs.push_back(std::make_shared<ScriptedJob>(with_random_tokens(script, more, random), prompt_size));
    jobs.back()->echoes = random() % 5 == 0;
    if (random() % 2 == 0) jobs.back()->guesses.emplace(random());
  }
  return jobs;
}

void run_mix(Engine& engine, unsigned seed, Met& met, std::optional<int64_t> snapshot_bytes = {}) {
  std::mt19937 random(seed);
  const std::vector<std::shared_ptr<ScriptedJob>> jobs = related_jobs(random);
  Scheduler scheduler(engine, {.threads = static_cast<int>(1 + random() % 3),
                               .context = mix_context,
                               .parallel = static_cast<int64_t>(3 + random() % 4),
                               .cache_tokens = seed % 3 == 0 ? 0 : mix_context,
                               .chunk = static_cast<int64_t>(30 + random() % 200),
                               .step_seconds = seed % 2 == 0 ? 0 : 1e-9,
                               .snapshot_bytes = snapshot_bytes});
  for (size_t arrived = 0; scheduler.step() || arrived < jobs.size();) {
    while (arrived < jobs.size() && random() % 3 == 0) scheduler.submit(jobs[arrived++]);
    if (arrived > 1 && random() % 30 == 0) scheduler.cancel(*jobs[1 + random() % (arrived - 1)]);
  }
  run_all(scheduler);

  Sequence alone(engine, {.threads = 1, .context = mix_context});
  for (const auto& job : jobs) {
    BOOST_TEST_REQUIRE(job->ending.has_value());
    const bool is_cancelled = job->ending->reason == Job::Reason::cancelled;
    BOOST_TEST((job->is_done() || is_cancelled), "seed " << seed);
    BOOST_TEST(has_the_bits_of(alone, *job), "seed " << seed << ", prompt of " << job->prompt_size);
    met.cancelled += is_cancelled ? 1 : 0;
    met.cached += job->ending->cached;
    met.accepted += job->ending->accepted;
    met.rejected += job->ending->drafted - job->ending->accepted;
    met.longest = std::max(met.longest, static_cast<int64_t>(job->prompt_size + job->choices));
  }
  met.set_aside += scheduler.totals().set_aside;
}

void require_variety(const Met& met) {
  BOOST_TEST(met.cancelled > 0);
  BOOST_TEST(met.cached > 0);
  BOOST_TEST(met.accepted > 0);
  BOOST_TEST(met.rejected > 0);
  BOOST_TEST(met.longest > 600);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(same_bits)

BOOST_AUTO_TEST_CASE(in_any_mix_of_jobs) {
  struct Kind {
    DType weights;
    DType cache;
    int64_t window;
  };
  constexpr std::array kinds{Kind{DType::fp32, DType::fp32, 0}, Kind{DType::bf16, DType::fp16, 150},
                             Kind{DType::q8_0, DType::q8_0, 0}, Kind{DType::q4_0, DType::fp16, 40}};
  for (const std::string& backend : usable_backends()) {
    // Emulation is too slow for these lengths.
    if (backend.ends_with("-emulated")) continue;
    BackendSet backends = select_backends(backend);
    backends.only_batch_invariant = backend == "amx";
    Met met;
    for (unsigned seed = 1; const auto& [weights, cache, window] : kinds) {
      Model model = small_model(weights, window);
      Engine engine(with_kv_dtype(std::move(model.graph), cache, OpRegistry()), model.weights, backends);
      BOOST_TEST_CONTEXT(backend << " in " << name_of(weights)) { run_mix(engine, seed++, met); }
    }
    require_variety(met);
    BOOST_TEST(met.set_aside > 0);
  }
}

BOOST_AUTO_TEST_CASE(on_the_dense_cache_of_a_released_plugin) {
  const auto engine = dense_engine_for(small_model(DType::bf16, 150));
  Scheduler scheduler(*engine, {.parallel = 4});
  const Plan plan = scheduler.session().plan(scheduler.batch().lowering_for(5, 1));
  BOOST_TEST(std::ranges::count(plan.graph.nodes, "released.attention", &Node::kernel) == 2);
  Met met;
  run_mix(*engine, 1, met);
  require_variety(met);
}

BOOST_AUTO_TEST_CASE(with_recurrent_state_and_any_count_of_snapshots) {
  std::vector<std::unique_ptr<Engine>> engines;
  engines.push_back(engine_for(hybrid_model(DType::fp32), "auto"));
  engines.push_back(engine_for(hybrid_model(DType::q4_0, 40), "auto"));
  engines.push_back(engine_for(model_without_attention(), "scalar"));
  engines.push_back(dense_engine_for(hybrid_model(DType::bf16)));
  int64_t set_aside = 0;
  for (unsigned seed = 1; const auto& engine : engines) {
    Met met;
    for (const int64_t count : {0, 1, 2, 30})
      run_mix(*engine, seed++, met, bytes_for_snapshots(*engine, count));
    require_variety(met);
    set_aside += met.set_aside;
  }
  BOOST_TEST(set_aside > 0);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
