#include "text/sampler.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <new>
#include <random>
#include <set>

#include "helpers/testing.hpp"
#include "support/error.hpp"
#include "support/json.hpp"

namespace {
thread_local int64_t allocations = 0;
}

void* operator new(size_t size, const std::nothrow_t& /*tag*/) noexcept {
  ++allocations;
  return std::malloc(std::max<size_t>(size, 1));
}
void* operator new(size_t size) {
  if (void* memory = operator new(size, std::nothrow)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*size*/) noexcept { std::free(memory); }

namespace ck::test {
namespace {

using Ids = std::vector<TokenId>;
using Logits = std::vector<float>;

constexpr float infinity = std::numeric_limits<float>::infinity();
constexpr float nan = std::numeric_limits<float>::quiet_NaN();

Ids draw(const SamplingOptions& options, const Logits& logits, size_t count, const Ids& history = {}) {
  Sampler sampler(options);
  Ids ids(count);
  for (TokenId& id : ids) id = sampler.sample(logits, history);
  return ids;
}

Ids distinct_draws(const SamplingOptions& options, const Logits& logits, const Ids& history = {}) {
  const Ids ids = draw(options, logits, 300, history);
  const std::set<TokenId> distinct(ids.begin(), ids.end());
  return {distinct.begin(), distinct.end()};
}

Logits random_logits(std::mt19937& random, size_t count) {
  Logits logits(count);
  for (float& logit : logits) logit = static_cast<float>(random() % 200) / 16 - 10;
  return logits;
}

template <class Number>
std::vector<Number> read_numbers(const Json& list) {
  std::vector<Number> numbers;
  for (const Json& item : list.items()) numbers.push_back(static_cast<Number>(item.number()));
  return numbers;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(sampler)

BOOST_AUTO_TEST_CASE(draws_with_the_probabilities_of_transformers) {
  constexpr size_t draws = 40'000;
  const Json root = Json::load(fixture("tokenizers/sampling.json"));
  const Logits logits = read_numbers<float>(root.at("logits"));
  for (const Json& entry : root.at("cases").items()) {
    const SamplingOptions options{.temperature = entry.at("temperature").number(),
                                  .top_k = entry.integer_or("top_k", 0),
                                  .top_p = entry.number_or("top_p", 1),
                                  .min_p = entry.number_or("min_p", 0),
                                  .repetition_penalty = entry.number_or("repetition_penalty", 1)};
    std::vector<int> counts(logits.size());
    for (const TokenId id : draw(options, logits, draws, read_numbers<TokenId>(root.at("history"))))
      ++counts.at(id);
    const auto probabilities = read_numbers<double>(entry.at("probabilities"));
    for (size_t id = 0; id < logits.size(); ++id) {
      const double expected = probabilities[id] * draws;
      const double allowed = expected == 0 ? 0 : 1 + 4.5 * std::sqrt(expected);  // Standard deviations.
      BOOST_TEST(
          std::abs(counts[id] - expected) <= allowed,
          fmt::format("{:.90}: token {} came {} times, not {}", entry.dump(), id, counts[id], expected));
    }
  }
}

BOOST_AUTO_TEST_CASE(greedy_takes_the_first_maximum_at_any_size) {
  std::mt19937 random(1);
  Sampler sampler({});
  for (size_t size = 1; size < 400; ++size) {
    const Logits logits = random_logits(random, size);
    BOOST_TEST(sampler.sample(logits, {}) == std::ranges::max_element(logits) - logits.begin());
  }
}

BOOST_AUTO_TEST_CASE(ties_and_extremes) {
  const struct {
    SamplingOptions options;
    Logits logits;
    Ids history, possible;
  } cases[] = {
      {{.temperature = 1, .top_k = 2}, {1, 2, 0, 1}, {}, {0, 1, 3}},
      {{.temperature = 1, .top_k = 99}, {1, -infinity, 1}, {}, {0, 2}},
      {{.temperature = 1, .top_p = 0.6}, {1, 1, 1, 1}, {}, {0, 1, 2}},
      {{.temperature = 1, .top_p = 0}, {1, 2, 2}, {}, {1}},
      {{.temperature = 1, .min_p = 1}, {2, 1.9F, 2}, {}, {0, 2}},
      {{.temperature = 1e-300}, {1, 1.0001F, 0}, {}, {1}},
      {{.temperature = 1e300}, {-1e30F, -infinity, 1e30F}, {}, {0, 2}},
      {{.temperature = 1}, {0, infinity, 3}, {}, {1}},
      {{.repetition_penalty = 2}, {4, 3}, {0}, {1}},
      {{.repetition_penalty = 2}, {-2, -3}, {0}, {1}},
      {{.repetition_penalty = 2}, {4, 1.5}, {0, 0, 7, -1}, {0}},
  };
  for (const auto& entry : cases) {
    BOOST_TEST(distinct_draws(entry.options, entry.logits, entry.history) == entry.possible,
               "case " << &entry - cases);
  }
}

BOOST_AUTO_TEST_CASE(a_seed_fixes_the_tokens) {
  // Among 256 equal logits a token is the top byte of SplitMix64, whose published outputs for this
  // seed start with 6457827717110365317, 3203168211198807973 and 9817491932198370423.
  const Logits flat(256);
  const Ids expected{6457827717110365317U >> 56, 3203168211198807973U >> 56, 9817491932198370423U >> 56};
  BOOST_TEST(draw({.temperature = 1, .seed = 1234567}, flat, 3) == expected);
  BOOST_TEST(draw({.temperature = 1, .seed = 1234568}, flat, 3) != expected);
}

BOOST_AUTO_TEST_CASE(a_draw_does_not_depend_on_how_earlier_ones_went) {
  std::mt19937 random(3);
  const SamplingOptions options{.temperature = 2, .top_p = 0.3, .seed = 5};
  Sampler first(options);
  Sampler second(options);
  for (int round = 0; round < 50; ++round) {
    first.sample(random_logits(random, 300), {});
    second.sample(random_logits(random, 300), {});
    const Logits same = random_logits(random, 300);
    BOOST_TEST(first.sample(same, {}) == second.sample(same, {}));
  }
}

// OpenAI's formula: logit - count * frequency_penalty - (count > 0) * presence_penalty.
BOOST_AUTO_TEST_CASE(presence_and_frequency_count_the_answer_alone) {
  const Ids history{2, 2, 2, 0, 0, 1};
  const auto choice = [&](double presence, double frequency) {
    return Sampler({.presence_penalty = presence, .frequency_penalty = frequency})
        .sample(Logits{3, 2.5F, 1.5F}, history, {.prompt_size = 3});
  };
  BOOST_TEST((Ids{choice(1.4, 0), choice(1.6, 0), choice(0, 0.4), choice(0, 0.6), choice(0, 1.1),
                  choice(0.5, 0.6)} == Ids{0, 2, 0, 1, 2, 2}));
}

BOOST_AUTO_TEST_CASE(only_the_first_call_allocates) {
  std::mt19937 random(2);
  const Logits logits = random_logits(random, 5001);
  Logits peaked(logits.size());
  peaked[7] = infinity;
  const Ids history{1, 2, 3};
  for (const SamplingOptions& options :
       {SamplingOptions{},
        {.temperature = 0.8, .top_p = 0.9},
        {.temperature = 0.8, .typical_p = 0.9},
        {.temperature = 0.8, .top_k = 40, .top_p = 0.9, .min_p = 0.05, .repetition_penalty = 1.1}}) {
    Sampler sampler(options);
    sampler.sample(peaked, {});
    const int64_t before = allocations;
    for (int i = 0; i < 20; ++i) sampler.sample(logits, history);
    const int64_t after = allocations;
    BOOST_TEST(after == before);
  }
}

BOOST_AUTO_TEST_CASE(refuses_bad_logits_and_options) {
  for (size_t at = 0; at < 70; ++at) {
    Logits logits(70);
    logits[at] = nan;
    BOOST_TEST(fails_with(fmt::format("token {} is not a number", at), [&] { draw({}, logits, 1); }));
  }
  BOOST_TEST(fails_with("no logits", [] { draw({}, {}, 1); }));
  BOOST_TEST(fails_with("minus infinity", [] { draw({.temperature = 1}, {-infinity}, 1); }));
  const std::pair<SamplingOptions, std::string_view> cases[] = {
      {{.temperature = -1}, "temperature"},
      {{.temperature = nan}, "temperature"},
      {{.top_k = -1}, "top_k"},
      {{.top_p = 1.5}, "top_p"},
      {{.top_p = nan}, "top_p"},
      {{.min_p = -0.1}, "min_p"},
      {{.repetition_penalty = 0}, "repetition_penalty"}};
  for (const auto& entry : cases) BOOST_TEST(fails_with(entry.second, [&] { Sampler{entry.first}; }));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
