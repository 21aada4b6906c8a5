// The entry points that libFuzzer calls.
#include "fuzzer.hpp"

#include <sys/time.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "inputs.hpp"
#include "mutator.hpp"

namespace ck::fuzz {
namespace {

// libFuzzer's own limit is in wall time, which a busy machine uses up.
constexpr time_t max_cpu_seconds = 30;

void limit_cpu_time(time_t seconds) {
  const itimerval timer{.it_value = {.tv_sec = seconds}};
  setitimer(ITIMER_PROF, &timer, nullptr);
}

void report_hang(int /*signal*/) {
  std::fputs("The input takes too long.\n", stderr);
  std::abort();
}

void plant_seeds(const fs::path& corpus) {
  fs::create_directories(corpus);
  size_t count = 0;
  size_t accepted = 0;
  for (const std::string& seed : seeds()) {
    write_file(corpus / fmt::format("seed-{}", count++), seed);
    attempt([&] {
      run(seed);
      ++accepted;
    });
  }
  fmt::print(stderr, "{} of {} seeds are accepted\n", accepted, count);
  require(2 * accepted > count, "most seeds get past the parser's checks");
}

}  // namespace
}  // namespace ck::fuzz

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names.

/// A first argument that is neither a flag nor a file to replay is the corpus.
extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  std::signal(SIGPROF, ck::fuzz::report_hang);
  const std::string first = *argc > 1 ? (*argv)[1] : "-";
  if (!first.starts_with('-') && !ck::fs::is_regular_file(first)) ck::fuzz::plant_seeds(first);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  ck::fuzz::limit_cpu_time(ck::fuzz::max_cpu_seconds);
  ck::fuzz::attempt([&] { ck::fuzz::run({data, size}); });
  ck::fuzz::limit_cpu_time(0);
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(char* data, size_t size, size_t max_size, unsigned seed) {
  static ck::fuzz::Mutator mutator(ck::fuzz::seeds(), ck::fuzz::literals_in(ck::fuzz::sources()));
  return mutator.mutate({data, size}, seed).copy(data, max_size);
}

// NOLINTEND(readability-identifier-naming)
