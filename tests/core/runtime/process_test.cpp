// How the engine gets along with the rest of its process.
#include <sched.h>

#include <atomic>
#include <ctime>
#include <thread>

#include "helpers/testing.hpp"
#include "models/models.hpp"

namespace ck::test {
namespace {

/// Stands for the tile configuration, which any code on the thread may change.
thread_local const ck_node* configured_for = nullptr;
std::atomic<int> configured_calls = 0;
std::atomic<int> other_calls = 0;

Engine engine_with_kernels(const std::function<void(ck_kernel&)>& change) {
  BackendSet set = select_backends("scalar", true);
  const auto backend = std::make_shared<Backend>(*set.preferred);
  for (ck_kernel& kernel : backend->kernels) change(kernel);
  set.preferred = backend;
  set.backends = {backend};
  Model model = open_model(fixture("models/llama"));
  return {std::move(model.graph), model.weights, set};
}

void feed_some_tokens(Sequence& sequence) {
  const std::vector<int32_t> prompt(40, 1);
  sequence.step(prompt);
  for (int32_t token = 0; token < 20; ++token) sequence.step({&token, 1});
}

}  // namespace

BOOST_AUTO_TEST_SUITE(process)

BOOST_AUTO_TEST_CASE(a_thread_is_set_up_anew_for_each_node_of_each_step) {
  Engine engine = engine_with_kernels([](ck_kernel& kernel) {
    kernel.enter = [](const ck_node* node) { configured_for = node; };
    kernel.leave = [] { configured_for = nullptr; };
    kernel.run = [](const ck_call* call) {
      ++(configured_for == call->node ? configured_calls : other_calls);
    };
  });
  for (const int count : {1, 3}) {
    Sequence sequence(engine, {count});
    feed_some_tokens(sequence);
  }
  BOOST_TEST(configured_calls > 0);
  BOOST_TEST(other_calls == 0);
}

// Only the build with ThreadSanitizer runs this, and expects a report. The nap lets the other worker come.
BOOST_AUTO_TEST_CASE(a_planted_race, *boost::unit_test::disabled()) {
  static int unguarded_calls = 0;
  Engine engine = engine_with_kernels([](ck_kernel& kernel) {
    kernel.run = [](const ck_call* /*call*/) {
      ++unguarded_calls;
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    };
  });
  Sequence sequence(engine, {2});
  feed_some_tokens(sequence);
  BOOST_FAIL("the race went unnoticed in " << unguarded_calls << " calls");
}

BOOST_AUTO_TEST_CASE(an_idle_engine_uses_no_cpu) {
  const auto engine = engine_for(open_model(fixture("models/llama")), "auto");
  Sequence sequence(*engine, {2});
  feed_some_tokens(sequence);
  // The threads look for more work for a while. One that went on would use CPU time in every nap.
  bool idle = false;
  for (int nap = 0; nap < 100 && !idle; ++nap) {
    const std::clock_t before = std::clock();
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    idle = std::clock() - before < CLOCKS_PER_SEC / 2000;
  }
  BOOST_TEST(idle);
}

BOOST_AUTO_TEST_CASE(a_worker_that_waits_long_stops_spinning) {
  static std::atomic<bool> nap_due = false;
  Engine engine = engine_with_kernels([](ck_kernel& kernel) {
    kernel.run = [](const ck_call* /*call*/) {
      if (nap_due.exchange(false)) std::this_thread::sleep_for(std::chrono::seconds(1));
    };
  });
  Sequence sequence(engine, {2});
  feed_some_tokens(sequence);
  // One worker naps in a task, and the other waits for the end of the phase.
  const int32_t token = 1;
  nap_due = true;
  const std::clock_t before = std::clock();
  sequence.step({&token, 1});
  BOOST_TEST(std::clock() - before < CLOCKS_PER_SEC / 2);
}

BOOST_AUTO_TEST_CASE(the_default_count_of_workers_follows_affinity) {
  int count = 0;
  std::jthread([&] {
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    count = Workers(0).count();
  }).join();
  BOOST_TEST(count == 1);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
