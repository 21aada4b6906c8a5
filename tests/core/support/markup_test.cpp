#include "support/markup.hpp"

#include <random>

#include "helpers/testing.hpp"

namespace ck::test {

BOOST_AUTO_TEST_CASE(markup_keeps_text_as_text) {
  BOOST_TEST(escape_markup("<a b=\"c\" d='é'>&\x01\n") ==
             "&lt;a b=&quot;c&quot; d=&#39;é&#39;&gt;&amp;&#xFFFD;\n");
}

BOOST_AUTO_TEST_CASE(ticks_are_round_and_within_the_range) {
  BOOST_TEST((nice_ticks(0, 100, 5) == std::vector<double>{0, 20, 40, 60, 80, 100}));
  BOOST_TEST((nice_ticks(3, 3, 5) == std::vector<double>{3}));

  std::mt19937 random(1);
  std::uniform_real_distribution<double> unit(-1, 1);
  for (int trial = 0; trial < 200; ++trial) {
    const double scale = std::pow(10.0, 9 * unit(random));
    const double low = scale * unit(random);
    const double high = low + scale * (1.1 + unit(random));
    const std::vector<double> ticks = nice_ticks(low, high, 6);
    BOOST_REQUIRE(ticks.size() >= 3 && ticks.size() <= 11 && ticks.front() >= low && ticks.back() <= high);
  }
}

}  // namespace ck::test
