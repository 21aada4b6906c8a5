#include <random>

#include "helpers/testing.hpp"
#include "text/text_cutter.hpp"

namespace ck::test {

BOOST_AUTO_TEST_SUITE(cutter)

BOOST_AUTO_TEST_CASE(only_what_may_become_a_stop_string_is_held_back) {
  TextCutter cutter({"END", "é!"});
  BOOST_TEST(cutter.push("an E") == "an ");
  BOOST_TEST(cutter.push("NEN") == "EN");
  BOOST_TEST(cutter.would_stop("D"));
  BOOST_TEST(cutter.push(" café") == "EN caf");
  BOOST_TEST(cutter.finish() == "é");
  BOOST_TEST(!cutter.stopped());
}

BOOST_AUTO_TEST_CASE(any_split_of_a_text_is_cut_where_the_whole_is) {
  std::mt19937 random(1);
  const auto letters = [&](size_t count) {
    std::string text(count, 'a');
    for (char& letter : text) letter = "ab"[random() % 2];
    return text;
  };
  for (int round = 0; round < 500; ++round) {
    const std::string text = letters(30);
    const std::vector<std::string> stops{letters(5), letters(5)};
    TextCutter cutter(stops);
    std::string cut;
    for (size_t at = 0, size = 0; at < text.size(); at += size)
      cut += cutter.push(text.substr(at, size = 1 + random() % 6));
    BOOST_TEST(cut + cutter.finish() == text.substr(0, std::min(text.find(stops[0]), text.find(stops[1]))));
  }
}

BOOST_AUTO_TEST_CASE(a_stop_string_is_text_within_the_limits) {
  BOOST_TEST(fails_with("1 to 1024 bytes, not 0", [] { TextCutter({""}).finish(); }));
  BOOST_TEST(fails_with("not UTF-8", [] { TextCutter({"\xA9"}).finish(); }));
  BOOST_TEST(fails_with("over the limit", [] { TextCutter(std::vector<std::string>(1025, "a")).finish(); }));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
