#include "common/limits.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "common/probes.hpp"
#include "host/cpu.hpp"
#include "host/resources.hpp"

namespace ck::cli {
namespace {

constexpr int64_t memory_bytes = int64_t{1} << 30;
/// A huge page. With larger tasks, threads would idle at the end of a pass.
constexpr int64_t bytes_per_task = 2 << 20;
constexpr int64_t memory_tasks = memory_bytes / bytes_per_task;
constexpr std::array stream_counts{1, 2, 3, 4, 6, 8, 12, 16};
/// What else runs on the machine only ever slows a try, so there are many, and short ones.
constexpr int tries = 8;

// As in a step, each worker takes its own share first. So it reads the pages that it touched first, which
// lie on its own NUMA node.
double seconds_for_tasks(const Workers& workers, int64_t count, const auto& task) {
  struct alignas(64) Share {
    std::atomic<int64_t> taken = 0;
  };
  const int64_t threads = workers.count();
  std::vector<Share> shares(threads);
  const auto work = [&](int worker) {
    for (int64_t i = 0; i < threads; ++i) {
      const int64_t owner = (worker + i) % threads;
      const int64_t first = count * owner / threads;
      const int64_t size = count * (owner + 1) / threads - first;
      std::atomic<int64_t>& taken = shares[owner].taken;
      while (taken < size) {
        if (const int64_t index = taken++; index < size) task(first + index);
      }
    }
  };
  return seconds_for([&] { workers.run(work); });
}

double best_of_tries(const auto& measure_rate) {
  double best = 0;
  for (int attempt = 0; attempt < tries; ++attempt) best = std::max(best, measure_rate());
  return best;
}

double rate_of(const PeakProbe& probe, const Workers& workers, int64_t calls_for_each) {
  const int64_t tasks = calls_for_each * workers.count();
  const double seconds = seconds_for_tasks(workers, tasks, [&](int64_t /*task*/) { probe.run(); });
  return static_cast<double>(tasks * probe.operations) / seconds / 1e9;
}

}  // namespace

double Limits::peak(double Roof::* which) {
  const std::optional<PeakProbe> probe = peak_probe(which, detect_host().features);
  if (!probe) return 0;
  return best_of_tries([&] { return rate_of(*probe, workers_, 32); });
}

double Limits::read_gb_s() {
  if (memory_.data() == nullptr) {
    check_that_it_fits("measuring the bandwidth", {{"data to read", memory_bytes}});
    memory_ = Pages(memory_bytes, Pages::Size::huge);
    // Untouched pages would all be one cached page of zeros.
    seconds_for_tasks(workers_, memory_tasks, [&](int64_t task) {
      std::memset(memory_.data() + task * bytes_per_task, 1, bytes_per_task);
    });
  }
  const ReadProbe read = read_probe(detect_host().features);
  const auto rate_with = [&](int streams) {
    // The odd spacing keeps the streams out of each other's cache sets.
    const int64_t lines = (bytes_per_task / probe_line_bytes / streams - 5) | 1;
    const double seconds = seconds_for_tasks(workers_, memory_tasks, [&](int64_t task) {
      read(memory_.data() + task * bytes_per_task, streams, lines);
    });
    return static_cast<double>(memory_tasks * streams * lines * probe_line_bytes) / seconds / 1e9;
  };
  std::pair<double, int> best{};
  for (const int streams : stream_counts) best = std::max(best, {rate_with(streams), streams});
  return std::max(best.first, best_of_tries([&] { return rate_with(best.second); }));
}

// Each thread reads its own part again and again.
double Limits::warm_read_gb_s(int64_t bytes) {
  constexpr int64_t bytes_for_each = 64 << 20;
  constexpr int64_t least_lines = 64;
  const int64_t lines = std::max(std::min(bytes, memory_bytes) / threads() / probe_line_bytes, least_lines);
  const int64_t part = lines * probe_line_bytes;
  if (warm_bytes_ != part * threads()) {
    check_that_it_fits("measuring the bandwidth", {{"data to read", part * threads()}});
    warm_memory_ = Pages(part * threads(), Pages::Size::huge);
    warm_bytes_ = part * threads();
    seconds_for_tasks(workers_, threads(),
                      [&](int64_t task) { std::memset(warm_memory_.data() + task * part, 1, part); });
  }
  const ReadProbe read = read_probe(detect_host().features);
  const int64_t passes = std::max<int64_t>(bytes_for_each / part, 1);
  double best = 0;
  for (const int streams : {1, 4, 8}) {
    const int64_t lines_of_stream = (lines / streams - 1) | 1;
    const double seconds = seconds_for_tasks(workers_, threads(), [&](int64_t task) {
      for (int64_t pass = 0; pass < passes; ++pass)
        read(warm_memory_.data() + task * part, streams, lines_of_stream);
    });
    const int64_t total = threads() * passes * streams * lines_of_stream * probe_line_bytes;
    best = std::max(best, static_cast<double>(total) / seconds / 1e9);
  }
  return best;
}

Bound Limits::warm_bound(const Work& work) {
  Roof measured{.read_gb_s = warm_read_gb_s(static_cast<int64_t>(work.bytes))};
  const ck_features features = detect_host().features;
  for (const Limit& limit : all_limits) {
    const std::optional<PeakProbe> probe = peak_probe(limit.rate, features);
    if (!probe) continue;
    // The first try wakes the threads.
    for (const int64_t calls : {1, 2, 6})
      measured.*limit.rate = std::max(measured.*limit.rate, rate_of(*probe, workers_, calls));
  }
  return measured.bound(work);
}

Roof Limits::peaks() {
  Roof measured;
  for (const Limit& limit : all_limits) measured.*limit.rate = peak(limit.rate);
  return measured;
}

Roof Limits::roof() {
  Roof measured = peaks();
  measured.read_gb_s = read_gb_s();
  return measured;
}

}  // namespace ck::cli
