#include "common/limits.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <limits>

#include "host/cpu.hpp"
#include "host/resources.hpp"

namespace ck::cli {
namespace {

constexpr int64_t memory_bytes = int64_t{1} << 30;
constexpr int64_t bytes_per_task = 8 << 20;
constexpr int64_t rounds_per_task = 1 << 20;
constexpr int chains = 12;
constexpr int tries = 3;

// Both probes are written over GCC's generic vectors, and compiled once for each instruction set.
template <class Element, int Lanes>
struct VectorOf {
  using Type [[gnu::vector_size(sizeof(Element) * Lanes)]] = Element;
};

template <int Lanes>
struct Vectors {
  using Floats = typename VectorOf<float, Lanes>::Type;
  using Words = typename VectorOf<uint32_t, Lanes>::Type;

  [[gnu::always_inline]] static float multiply_add(float factor) {
    Floats sums[chains];
#pragma GCC unroll chains
    for (int i = 0; i < chains; ++i) sums[i] = Floats{} + static_cast<float>(i);
    for (int64_t round = 0; round < rounds_per_task; ++round) {
#pragma GCC unroll chains
      for (Floats& sum : sums) sum = sum * factor + factor;
    }
    Floats total{};
#pragma GCC unroll chains
    for (const Floats& sum : sums) total += sum;
    return total[0];
  }

  [[gnu::always_inline]] static uint32_t read(const std::byte* data, int streams) {
    // The odd spacing keeps the streams out of each other's cache sets.
    constexpr int64_t per_line = 64 / sizeof(Words);
    const int64_t lines = bytes_per_task / 64 / streams - 5;
    const auto* words = reinterpret_cast<const Words*>(data);
    Words total{};
    for (int64_t line = 0; line < lines; ++line) {
      for (int stream = 0; stream < streams; ++stream) {
#pragma GCC unroll 4
        for (int64_t i = 0; i < per_line; ++i) total ^= words[(stream * lines + line) * per_line + i];
      }
    }
    uint32_t result = 0;
    for (int lane = 0; lane < Lanes; ++lane) result ^= total[lane];
    return result;
  }
};

struct Probes {
  int lanes;
  float (*multiply_add)(float factor);
  uint32_t (*read)(const std::byte* data, int streams);
};

#ifdef __x86_64__
[[gnu::target("avx512f")]] float multiply_add_512(float factor) { return Vectors<16>::multiply_add(factor); }
[[gnu::target("avx512f")]] uint32_t read_512(const std::byte* data, int n) {
  return Vectors<16>::read(data, n);
}
[[gnu::target("avx2,fma")]] float multiply_add_256(float factor) { return Vectors<8>::multiply_add(factor); }
[[gnu::target("avx2,fma")]] uint32_t read_256(const std::byte* data, int n) {
  return Vectors<8>::read(data, n);
}
#endif

Probes widest_probes() {
#ifdef __x86_64__
  const ck_features features = detect_host().features;
  if ((features & CK_CPU_AVX512F) != 0) return {16, multiply_add_512, read_512};
  if ((features & CK_CPU_AVX2) != 0 && (features & CK_CPU_FMA) != 0) return {8, multiply_add_256, read_256};
#endif
  return {4, Vectors<4>::multiply_add, Vectors<4>::read};
}

// The least time in which the workers get through `count` tasks. A task's result keeps it from being
// optimised away.
double best_seconds(Workers& workers, int64_t count, const auto& task) {
  double best = std::numeric_limits<double>::infinity();
  for (int attempt = 0; attempt < tries; ++attempt) {
    std::atomic<int64_t> next = 0;
    const auto work = [&](int /*worker*/) {
      for (int64_t index = 0; (index = next++) < count;) {
        [[maybe_unused]] const volatile auto result = task(index);
      }
    };
    best = std::min(best, seconds_for([&] { workers.run(work); }));
  }
  return best;
}

}  // namespace

double Limits::fma_gflops() {
  const Probes probes = widest_probes();
  const int64_t tasks = 32 * threads();
  const double seconds = best_seconds(workers_, tasks, [&](int64_t) { return probes.multiply_add(0.5F); });
  return static_cast<double>(tasks * rounds_per_task * chains * probes.lanes * 2) / seconds / 1e9;
}

double Limits::read_gb_s() {
  const Probes probes = widest_probes();
  if (memory_.data() == nullptr) {
    check_that_it_fits("measuring the bandwidth", {{"data to read", memory_bytes}});
    memory_ = Pages(memory_bytes, Pages::Size::huge);
    std::memset(memory_.data(), 1, memory_bytes);  // Untouched pages would all be one cached page of zeros.
  }
  double seconds = std::numeric_limits<double>::infinity();
  for (const int streams : {1, 2, 4, 8}) {
    const auto read = [&](int64_t task) {
      return probes.read(memory_.data() + task * bytes_per_task, streams);
    };
    seconds = std::min(seconds, best_seconds(workers_, memory_bytes / bytes_per_task, read));
  }
  return memory_bytes / seconds / 1e9;
}

}  // namespace ck::cli
