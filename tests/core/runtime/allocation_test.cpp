// Counts the allocations of the whole process, on every thread, by standing in for glibc's allocator.
#include <atomic>
#include <cerrno>

#include "edited_models.hpp"
#include "helpers/testing.hpp"

// The sanitizers stand in for it themselves.
#if defined(__GLIBC__) && !defined(CKERNEL_SANITIZED) && !defined(__SANITIZE_ADDRESS__) && \
    !defined(__SANITIZE_THREAD__)

namespace {
std::atomic<int64_t> allocations = 0;

void* counted(void* memory) {
  ++allocations;
  return memory;
}
}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name): glibc's
// names.
#pragma GCC visibility push(default)
extern "C" {
void* __libc_malloc(size_t);
void* __libc_calloc(size_t, size_t);
void* __libc_realloc(void*, size_t);
void* __libc_memalign(size_t, size_t);

void* malloc(size_t size) noexcept { return counted(__libc_malloc(size)); }
void* calloc(size_t count, size_t size) noexcept { return counted(__libc_calloc(count, size)); }
void* realloc(void* old, size_t size) noexcept { return counted(__libc_realloc(old, size)); }
void* aligned_alloc(size_t alignment, size_t size) noexcept {
  return counted(__libc_memalign(alignment, size));
}
int posix_memalign(void** memory, size_t alignment, size_t size) noexcept {
  *memory = aligned_alloc(alignment, size);
  return *memory == nullptr ? ENOMEM : 0;
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

namespace ck::test {

BOOST_AUTO_TEST_CASE(a_decode_step_allocates_nothing) {
  for (const std::string& backend : usable_backends()) {
    const int64_t before_loading = allocations;
    const auto engine = engine_for(open_model(fixture("models/qwen3")), backend);
    BOOST_TEST_REQUIRE(allocations > before_loading);
    for (const int threads : {1, 2}) {
      Sequence sequence(*engine, {threads});
      const auto allocations_in_steps = [&] {
        sequence.rewind(0);
        const int64_t before = allocations;
        for (int32_t token = 0; token < 40; ++token) sequence.step({&token, 1});
        return allocations - before;
      };
      // A helper allocates as it joins TBB, whenever that is. A step's own would be in every round.
      int64_t fewest = allocations_in_steps();
      for (int round = 0; round < 20 && fewest > 0; ++round)
        fewest = std::min(fewest, allocations_in_steps());
      BOOST_TEST(fewest == 0, backend << " on " << threads << " threads");
    }
  }
}

BOOST_AUTO_TEST_CASE(nor_does_a_step_of_many_jobs) {
  const auto engine = engine_for(small_model(DType::bf16, 20), "auto");
  Scheduler scheduler(*engine, {.threads = 1, .context = 512, .parallel = 9});
  std::mt19937 random(1);
  for (int i = 0; i < 10; ++i)
    submit(scheduler, with_random_tokens({}, 400, random), 3)->logits.reserve(400 * small_vocab);
  for (int step = 0; step < 4; ++step) scheduler.step();
  const int64_t before = allocations;
  for (int step = 0; step < 300; ++step) scheduler.step();
  const int64_t in_steps = allocations - before;
  BOOST_TEST(in_steps == 0);
}

BOOST_AUTO_TEST_CASE(nor_does_one_that_takes_a_snapshot) {
  const auto engine = engine_for(model_without_attention(), "auto");
  std::mt19937 random(1);
  const std::vector<int32_t> text = with_random_tokens({}, 1200, random);
  Sequence sequence(*engine, {.threads = 1, .snapshot_bytes = std::nullopt});
  sequence.step(std::span(text).first(1));
  Scheduler scheduler(*engine, {.threads = 1});
  const auto job = submit(scheduler, text, 3);
  job->logits.reserve(text.size() * small_vocab);
  job->guesses.emplace(1);
  // Until it has met every count of rows.
  for (int step = 0; step < 300; ++step) scheduler.step();
  const int64_t before = allocations;
  for (const int32_t& token : text) sequence.step({&token, 1});
  for (int step = 0; step < 100; ++step) scheduler.step();
  const int64_t in_steps = allocations - before;
  BOOST_TEST(in_steps == 0);
}

}  // namespace ck::test

#endif
