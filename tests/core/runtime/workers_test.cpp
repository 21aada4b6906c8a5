#include "runtime/workers.hpp"

#include <sched.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <fstream>
#include <latch>
#include <optional>
#include <thread>
#include <vector>

#include "helpers/testing.hpp"
#include "host/resources.hpp"

namespace ck::test {
namespace {

bool calls_each_worker_once(const Workers& workers) {
  std::vector<int> calls(workers.count());
  workers.run([&](int worker) { ++calls[worker]; });
  return calls == std::vector(calls.size(), 1);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(worker_threads)

BOOST_AUTO_TEST_CASE(all_work_at_once_and_in_the_callers_modes) {
  const Workers smaller(default_thread_count() + 1);
  const Workers larger(smaller.count() + 2);
  for (const int mode : {FE_UPWARD, FE_TONEAREST}) {
    std::latch all_came(larger.count());
    std::atomic<int> in_that_mode = 0;
    std::fesetround(mode);
    larger.run([&](int /*worker*/) {
      all_came.arrive_and_wait();
      in_that_mode += std::fegetround() == mode ? 1 : 0;
    });
    BOOST_TEST(in_that_mode == larger.count());
  }
}

BOOST_AUTO_TEST_CASE(many_callers_share_the_helpers) {
  std::atomic<int> faults = 0;
  std::vector<std::jthread> callers(default_thread_count() + 4);
  for (std::jthread& caller : callers) {
    caller = std::jthread([&] {
      for (int round = 0; round < 30; ++round) faults += calls_each_worker_once(Workers(3)) ? 0 : 1;
    });
  }
  callers.clear();
  BOOST_TEST(faults == 0);
}

BOOST_AUTO_TEST_CASE(a_failure_reaches_the_caller_and_the_workers_go_on) {
  const Workers workers(3);
  const auto fail_in_one = [](int worker) {
    if (worker == 2) fail("no luck");
  };
  BOOST_TEST(fails_with("no luck", [&] { workers.run(fail_in_one); }));
  BOOST_TEST(calls_each_worker_once(workers));
}

// The sanitizers map terabytes, and have threads and an allocator of their own.
#if !defined(CKERNEL_SANITIZED) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)

namespace {

/// Whether `check` holds in a child process.
bool holds_after_fork(const std::function<bool()>& check) {
  const pid_t child = fork();
  if (child == 0) _exit([&]() noexcept { return check(); }() ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

struct ProcessSize {
  ProcessSize() {
    std::ifstream("/proc/self/statm") >> mapped >> resident;
    mapped *= sysconf(_SC_PAGESIZE);
    resident *= sysconf(_SC_PAGESIZE);
  }
  int64_t mapped = 0;
  int64_t resident = 0;
};

void leave_address_space(int64_t bytes) {
  const auto most = static_cast<rlim_t>(ProcessSize().mapped + bytes);
  const rlimit limit{most, most};
  setrlimit(RLIMIT_AS, &limit);
}

}  // namespace

// On one CPU the helper comes late, as it does on a busy machine. With TBB's own threads this left 7 MB.
BOOST_AUTO_TEST_CASE(workers_that_get_no_cpu_leave_no_memory_behind) {
  BOOST_TEST(holds_after_fork([] {
    const auto come_and_go = [](int times) {
      for (int i = 0; i < times; ++i) calls_each_worker_once(Workers(2));
      return ProcessSize().resident;
    };
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    const int64_t before = come_and_go(50);
    return come_and_go(1000) - before < 3 << 20;
  }));
}

BOOST_AUTO_TEST_CASE(too_many_threads_are_an_error_that_leaves_none_behind) {
  BOOST_TEST(holds_after_fork([] {
    leave_address_space(300 << 20);
    return fails_with("of 1024 threads could be started", [] { Workers{max_threads}; }) &&
           calls_each_worker_once(Workers(3));
  }));
}

BOOST_AUTO_TEST_CASE(the_default_count_makes_do_with_the_threads_that_start) {
  BOOST_TEST(holds_after_fork([] {
    calls_each_worker_once(Workers(2));
    // They take up the stacks that the C library keeps from threads that have ended.
    const Workers others(std::min(default_thread_count() + 20, max_threads));
    leave_address_space(3 << 20);
    return calls_each_worker_once(Workers(0));
  }));
}

BOOST_AUTO_TEST_CASE(the_child_of_a_fork_works_without_its_parents_helpers) {
  std::optional<Workers> workers(3);
  BOOST_TEST(calls_each_worker_once(*workers));
  BOOST_TEST(holds_after_fork([&] {
    const bool works = calls_each_worker_once(*workers);
    workers.reset();
    return works && calls_each_worker_once(Workers(2));
  }));
}

#endif

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
