#include "runtime/workers.hpp"

#include <optional>

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#ifdef CKERNEL_THREAD_SANITIZER
#include <sanitizer/tsan_interface.h>
#endif

#include "host/resources.hpp"
#include "support/error.hpp"

namespace ck {
namespace {

/// Tells ThreadSanitizer, which cannot see into TBB, of an order that TBB guarantees.
struct Handover {
#ifdef CKERNEL_THREAD_SANITIZER
  void give() { __tsan_release(this); }
  void take() { __tsan_acquire(this); }
#else
  void give() {}
  void take() {}
#endif
};

}  // namespace

struct Workers::Tbb {
  std::optional<tbb::global_control> more_threads_than_cpus;
  tbb::task_arena arena;
};

Workers::Workers(int count) : count_(thread_count(count)), tbb_(std::make_unique<Tbb>()) {
  if (count_ < 1 || count_ > max_threads) fail("the thread count must be from 1 to {}", max_threads);
  if (count_ > tbb::info::default_concurrency()) {
    // The least of all such limits binds the whole process, so ours must not hold back another arena.
    tbb_->more_threads_than_cpus.emplace(tbb::global_control::max_allowed_parallelism, max_threads);
  }
  tbb_->arena.initialize(count_);
}

Workers::~Workers() = default;

void Workers::run(const std::function<void(int)>& work) {
  if (count_ == 1) return work(0);
  Handover start;
  Handover end;
  const auto take_part = [&](int worker) {
    start.take();
    work(worker);
    end.give();
  };
  start.give();
  tbb_->arena.execute([&] {
    tbb::task_group group;
    for (int worker = 1; worker < count_; ++worker) group.run([&take_part, worker] { take_part(worker); });
    group.run_and_wait([&take_part] { take_part(0); });
  });
  end.take();
}

}  // namespace ck
