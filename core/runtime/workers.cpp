#include "runtime/workers.hpp"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <system_error>
#include <vector>

#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#ifdef CKERNEL_THREAD_SANITIZER
#include <sanitizer/tsan_interface.h>
#endif

#include "host/binding.hpp"
#include "host/resources.hpp"
#include "runtime/seats.hpp"
#include "support/error.hpp"

#ifdef CKERNEL_THREAD_SANITIZER
// TBB's allocator passes memory between threads unseen, so TBB's own calls of memset would seem to race.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" __attribute__((visibility("default"))) const char* __tsan_default_suppressions() {
  return "called_from_lib:libtbb.so";
}
#endif

namespace ck {
namespace {

constexpr size_t helper_stack_bytes = 4 << 20;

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

/// Takes one side of a handover as its scope ends, which an exception may bring about.
struct AtEnd {
  Handover& handover;
  void (Handover::*side)();
  ~AtEnd() { (handover.*side)(); }
};

std::atomic<int> living_crews = 0;
/// In the child of a fork, TBB still lists the parent's helpers as waiting, and so must not be entered.
bool helpers_are_lost = false;

void run_alone(int count, const std::function<void(int)>& work) {
  for (int worker = 0; worker < count; ++worker) work(worker);
}

void run_in(tbb::task_arena& arena, int count, const std::function<void(int)>& work) {
  Handover start;
  Handover end;
  const auto take_part = [&](int worker) {
    start.take();
    const AtEnd done{end, &Handover::give};
    work(worker);
  };
  const AtEnd joined{end, &Handover::take};
  tbb::task_group_context modes(tbb::task_group_context::isolated, tbb::task_group_context::fp_settings);
  start.give();
  arena.execute([&] {
    // Or else this thread, once done, might take up another caller's step.
    tbb::this_task_arena::isolate([&] {
      tbb::task_group group(modes);
      for (int worker = 1; worker < count; ++worker) group.run([&take_part, worker] { take_part(worker); });
      group.run_and_wait([&take_part] { take_part(0); });
    });
  });
}

int checked_count(int count) {
  if (count < 1 || count > max_threads) fail("the thread count must be from 1 to {}", max_threads);
  return count;
}

// One thread has no use for the topology, so it is not read.
Team team_of(int count) { return count == 1 ? Team{} : choose_team(usable_topology(), count); }

}  // namespace

/// A TBB arena whose threads we start ourselves. TBB ends the process if it cannot start one of its own.
/// And it frees an arena that has asked for those only after one has come to find it empty, which on a busy
/// machine may never be.
class Workers::Crew {
 public:
  static std::shared_ptr<Crew> shared_by(const Team& team);

  explicit Crew(const Team& team)
      : team_(team),
        count_(team.threads),
        cpus_(default_thread_count()),
        most_helpers_(std::max(count_, cpus_) - 1),
        arena_(most_helpers_ + most_callers(), most_helpers_ + most_callers()) {
    arena_.initialize();
    helpers_.reserve(most_helpers_);
    duties_.reserve(most_helpers_);
    for (const Team::Group& group : team_.groups) masks_.emplace_back(group.cpus);
    ++living_crews;
  }
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;

  ~Crew() {
    {
      const std::lock_guard lock(mutex_);
      closing_ = true;
      duties_.clear();
    }
    for (const pthread_t helper : helpers_) pthread_join(helper, nullptr);
    --living_crews;
  }

  void run(const std::function<void(int)>& work) {
    struct Caller {
      std::atomic<int>& all;
      int number = ++all;
      ~Caller() { --all; }
    } const caller{callers_};
    if (caller.number > most_callers()) return run_alone(count_, work);
    if (caller.number > callers_served_) {
      const std::lock_guard lock(mutex_);
      start_helpers(caller.number);
    }
    if (masks_.empty()) return run_in(arena_, count_, work);
    std::optional<CpuVisit> visit;
    if (caller.number == 1) visit.emplace(masks_.front());
    Seats seats(team_);
    const auto seated = [&](int task) { work(task == 0 ? 0 : seats.take(group_of_this_thread())); };
    run_in(arena_, count_, std::cref(seated));
  }

 private:
  /// The first, if it is in none.
  size_t group_of_this_thread() const {
    return (std::ranges::find_if(masks_, &CpuMask::has_this_thread) - masks_.begin()) % masks_.size();
  }

  /// Those that were started for further callers stay free, as the groups' cores may all be taken.
  void bind_newest_helper() const {
    const auto group =
        std::ranges::upper_bound(team_.groups, std::ssize(helpers_), {}, &Team::Group::end_worker);
    if (group != team_.groups.end()) masks_[group - team_.groups.begin()].bind(helpers_.back());
  }

  /// Any more would find the CPUs taken.
  int most_callers() const { return cpus_ + 1; }

  void start() {
    std::unique_lock lock(mutex_);
    const int error = start_helpers(1);
    if (error == 0) return;
    closing_ = count_ > cpus_;
    lock.unlock();
    const std::string problem = fmt::format("only {} of {} threads could be started: {}", helpers_.size() + 1,
                                            count_, std::generic_category().message(error));
    if (closing_) throw Error(problem);
    warn("{}", problem);
  }

  /// For so many callers at once, as each step wakes all helpers. Returns an errno. `mutex_` is held.
  int start_helpers(int callers) {
    callers_served_ = std::max(callers_served_.load(), callers);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, helper_stack_bytes);
    int error = 0;
    while (std::ssize(helpers_) < std::min(callers * (count_ - 1), most_helpers_)) {
      pthread_t helper{};
      error = pthread_create(&helper, &attributes, help, this);
      if (error != 0) break;
      helpers_.push_back(helper);
      bind_newest_helper();
    }
    pthread_attr_destroy(&attributes);
    return error;
  }

  // A thread that waits in an arena runs its tasks. This one waits for a task that is never run.
  static void* help(void* address) {
    Crew& crew = *static_cast<Crew*>(address);
    // It allocates nothing until all have started, as their stacks may have taken the last memory.
    std::unique_lock lock(crew.mutex_);
    if (crew.closing_) return nullptr;
    try {
      tbb::task_group duty;
      crew.arena_.execute([&] {
        crew.duties_.push_back(duty.defer([] {}));
        lock.unlock();
        duty.wait();
      });
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the others do its share.
    }
    return nullptr;
  }

  Team team_;
  /// One for each group.
  std::vector<CpuMask> masks_;
  int count_;
  int cpus_;
  int most_helpers_;
  /// All of its slots are reserved, so it asks TBB for no thread.
  tbb::task_arena arena_;
  std::atomic<int> callers_ = 0;
  std::atomic<int> callers_served_ = 0;

  std::mutex mutex_;
  std::vector<pthread_t> helpers_;
  /// Dropping one lets its helper go.
  std::vector<tbb::task_handle> duties_;
  bool closing_ = false;
};

// All is done under the mutex: ThreadSanitizer would not see the order that a weak_ptr or a static gives
// here.
std::shared_ptr<Workers::Crew> Workers::Crew::shared_by(const Team& team) {
  struct Shared {
    std::unique_ptr<Crew> crew;
    int users = 0;
  };
  static constinit std::mutex mutex;
  std::unique_lock lock(mutex);
  // Never destroyed: other threads may still make sessions as the process ends.
  static auto* const crews = [] {
    pthread_atfork(nullptr, nullptr, [] { helpers_are_lost = living_crews > 0; });
    return new std::map<Team, Shared>;
  }();
  Shared& shared = (*crews)[team];
  if (!shared.crew) {
    auto started = std::make_unique<Crew>(team);
    started->start();
    shared.crew = std::move(started);
  }
  ++shared.users;
  lock.unlock();
  return {shared.crew.get(), [&shared](const Crew* /*crew*/) {
            if (helpers_are_lost) return;
            const std::lock_guard held(mutex);
            if (--shared.users == 0) shared.crew.reset();
          }};
}

Workers::Workers(int count) : Workers(team_of(checked_count(thread_count(count)))) {}

Workers::Workers(const Team& team) : team_(std::make_shared<const Team>(team)) {
  if (checked_count(count()) > 1 && !helpers_are_lost) crew_ = Crew::shared_by(team);
}

void Workers::run(const std::function<void(int)>& work) const {
  if (!crew_ || helpers_are_lost) return run_alone(count(), work);
  crew_->run(work);
}

}  // namespace ck
