#include "train/data/batching.hpp"

#include <numeric>
#include <random>
#include <set>

#include "helpers/testing.hpp"

namespace ck::test {
namespace {

using Lengths = std::vector<int64_t>;

/// All tokens of a sample are its number.
std::vector<Sample> samples_of(const Lengths& sizes) {
  std::vector<Sample> samples;
  for (const int64_t size : sizes) {
    const std::vector<TokenId> ids(size + 1, static_cast<TokenId>(samples.size()));
    samples.push_back(Sample::of(ids, ids));
  }
  return samples;
}

Lengths batch_lengths(const Lengths& sizes, const BatchLengths& lengths, int ranks = 1) {
  Lengths result;
  for (const Batch& batch : fill_batches(samples_of(sizes), lengths, ranks))
    result.push_back(std::ssize(batch.tokens));
  return result;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(batching)

BOOST_AUTO_TEST_CASE(every_sample_stays_whole_in_batches_of_few_lengths) {
  std::mt19937 random(2);
  const BatchLengths lengths(3000, 8);
  std::set<size_t> used;
  for (int trial = 0; trial < 100; ++trial) {
    Lengths sizes(1 + random() % 24);
    for (int64_t& size : sizes) size = 1 + static_cast<int64_t>(random() % (random() % 20 == 0 ? 3000 : 150));
    const int ranks = 1 + trial % 3;
    const std::vector<Batch> batches = fill_batches(samples_of(sizes), lengths, ranks);
    BOOST_REQUIRE(batches.size() % ranks == 0);
    Lengths seen(sizes.size());
    int64_t computed = 0;
    for (const Batch& batch : batches) {
      used.insert(batch.tokens.size());
      computed += std::ssize(batch.tokens);
      for (size_t t = 0; t < batch.tokens.size(); ++t) {
        if (batch.labels.at(t) != Batch::no_label && batch.positions.at(t) != seen.at(batch.tokens[t])++)
          BOOST_FAIL("a sample is out of order");
      }
    }
    BOOST_REQUIRE(seen == sizes);
    const int64_t tokens = std::accumulate(sizes.begin(), sizes.end(), int64_t{0});
    BOOST_TEST(computed <= tokens + tokens / 4 + 16 * std::ssize(batches));
  }
  BOOST_TEST((used.size() <= 26 && *used.rbegin() <= 3000));
}

BOOST_AUTO_TEST_CASE(a_long_record_costs_only_its_own_step) {
  const BatchLengths lengths(8000, 4);
  BOOST_TEST(batch_lengths({10, 20, 5, 9}, lengths) == Lengths{48});
  BOOST_TEST(batch_lengths({10, 8000, 5, 9}, lengths) == (Lengths{8000, 32}));
  BOOST_TEST(batch_lengths({10, 20, 5, 9}, BatchLengths::only(8000)) == Lengths{8000});
}

BOOST_AUTO_TEST_CASE(windows_of_text_get_no_padding_and_ranks_get_equal_work) {
  BOOST_TEST(batch_lengths(Lengths(8, 255), {255, 8}) == Lengths(2, 1020));
  BOOST_TEST(batch_lengths(Lengths(3, 599), {599, 3}) == Lengths(3, 599));
  BOOST_TEST(batch_lengths(Lengths(4, 255), {255, 1}) == Lengths(4, 255));
  BOOST_TEST(batch_lengths({100, 60, 40, 20, 25}, {100, 8}, 2) == Lengths(2, 128));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
