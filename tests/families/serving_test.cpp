// The families that keep recurrent state, share caches or have a length limit, with many requests in a step.
#include <algorithm>
#include <array>
#include <iterator>

#include "generate/scheduler.hpp"
#include "helpers/testing.hpp"
#include "models/reference.hpp"

namespace ck::test {
namespace {

/// Goes on with the text that it is given, and drafts it too, with a mistake at every fifth place.
struct Recital : Job {
  Recital(std::span<const int32_t> all, size_t prompt_tokens) : text(all), prompt_size(prompt_tokens) {}

  std::span<const int32_t> prompt() const override { return text.first(prompt_size); }
  std::optional<int32_t> choose(std::span<const int32_t> tokens, std::span<const float> row) override {
    logits.insert(logits.end(), row.begin(), row.end());
    return tokens.size() < text.size() ? std::optional(text[tokens.size()]) : std::nullopt;
  }
  size_t draft(std::span<const int32_t> tokens, std::span<int32_t> room) override {
    const size_t count = std::min({room.size(), text.size() - tokens.size(), size_t{3}});
    for (size_t i = 0; i < count; ++i) room[i] = (tokens.size() + i) % 5 == 0 ? 0 : text[tokens.size() + i];
    return count;
  }
  void end(const Ending& how) override { ending = how; }

  std::span<const int32_t> text;
  size_t prompt_size;
  std::vector<float> logits;
  Ending ending;
};

std::vector<float> logits_alone(Engine& engine, const Recital& job) {
  Sequence sequence(engine, {.threads = 1});
  std::vector<float> logits;
  std::ranges::copy(sequence.feed(job.prompt()), std::back_inserter(logits));
  for (const int32_t token : job.text.subspan(job.prompt_size))
    std::ranges::copy(sequence.step({&token, 1}), std::back_inserter(logits));
  return logits;
}

void check_serving(const Reference& reference, Engine& engine) {
  Scheduler scheduler(engine, {.threads = 2, .parallel = 3, .chunk = 23});
  BOOST_TEST(scheduler.batch().sequences() == 3);
  std::vector<int32_t> text(reference.prompt().begin(), reference.prompt().end());
  const size_t size = text.size();
  std::ranges::copy(reference.greedy(), std::back_inserter(text));
  const std::vector<int32_t> other(text.rbegin(), text.rend());
  const std::array jobs{std::make_shared<Recital>(text, size), std::make_shared<Recital>(other, size - 6),
                        std::make_shared<Recital>(text, size - 3), std::make_shared<Recital>(other, size)};
  for (const auto& job : jobs) scheduler.submit(job);
  while (scheduler.step()) {
  }
  for (const auto& job : jobs) {
    BOOST_TEST((job->logits == logits_alone(engine, *job)));
    BOOST_TEST(job->ending.drafted > 0);
  }
  BOOST_TEST(jobs[2]->ending.cached > 0);
  for (std::span<const float> rows = jobs[0]->logits; const int32_t token : reference.greedy()) {
    const auto best = std::ranges::max_element(rows.first(scheduler.vocab())) - rows.begin();
    BOOST_TEST(best == token);
    rows = rows.subspan(scheduler.vocab());
  }
}

}  // namespace

BOOST_AUTO_TEST_CASE(served_families_give_their_own_bits_and_the_tokens_of_transformers) {
  const OpRegistry ops;
  const auto has_special_state = [&](const Node& node) {
    const StateKind state = ops.at(node.op).state;
    return state == StateKind::by_sequence || state == StateKind::borrowed;
  };
  int64_t served = 0;
  for (const fs::directory_entry& entry : fs::directory_iterator(fixture("families"))) {
    Model model = open_model(entry.path(), {.dtype = DType::fp32});
    if (std::ranges::none_of(model.graph.nodes, has_special_state) &&
        !LengthRegimes(model.graph, ops).reads_lengths())
      continue;
    BOOST_TEST_CONTEXT(entry.path().filename()) {
      BackendSet backends = select_backends();
      backends.only_batch_invariant = true;
      Engine engine(std::move(model.graph), model.weights, backends);
      check_serving(Reference(entry.path()), engine);
    }
    ++served;
  }
  BOOST_TEST(served > 2);
}

}  // namespace ck::test
