#include "support/json.hpp"

#include <bit>
#include <cmath>
#include <random>

#include <fmt/core.h>

#include "helpers/testing.hpp"

namespace ck::test {

BOOST_AUTO_TEST_SUITE(json)

BOOST_AUTO_TEST_CASE(reads_files_as_editors_save_them) {
  const TempDir dir;
  const Json root =
      Json::load(dir.write("a.json", "\xEF\xBB\xBF{\r\n\"a\": 1e4, \"b\": 10.0, \"c\": null}\r\n\r\n"));
  BOOST_TEST(root.at("a").integer() == 10000);
  BOOST_TEST(root.at("b").integer() == 10);
  BOOST_TEST(root.integer_or("c", 7) == 7);
}

BOOST_AUTO_TEST_CASE(errors_give_the_place) {
  const Json root = Json::parse(R"({"a": [{"b": 1.5}]})", "f.json");
  const Json inner = root.at("a").items()[0];
  BOOST_TEST(
      fails_with("f.json: a[0].b: expected a whole number, found 1.5", [&] { inner.at("b").integer(); }));
  BOOST_TEST(fails_with("f.json: a[0]: \"c\" is missing", [&] { inner.at("c"); }));
  BOOST_TEST(fails_with("f.json: a[0].b: unknown key", [&] { inner.allow_only({"c"}); }));
}

BOOST_AUTO_TEST_CASE(what_is_not_json_is_explained) {
  const std::pair<std::string, const char*> cases[] = {
      {"{\n\"a\": 1,\n}", "f.json: line 3, column 1: not valid JSON: a comma must not come before '}'"},
      {" \n", "it is empty"},
      {"{\"a\": \"caf\xC3", "it ends early"},
      {"[1, tru", "it ends early"},
      {"[\"é\", NaN]", "column 7: not valid JSON: it has no NaN or Infinity"},
      {"[-Infinity]", "it has no NaN or Infinity"},
      {"// note\n{}", "it has no comments"},
      {"{'a': 1}", "strings need double quotes"},
      {"[\"a\nb\"]", "line 1, column 4: not valid JSON: a line break"},
      {"[\xEF\xBB\xBF]", "here is a byte order mark"},
      {"{} {}", "column 4: not valid JSON: more follows"},
      {"[True]", "syntax error at `True]`"},
      {R"(["\ud83d"])", "half of a surrogate pair"},
      {R"(["\uD83D, and some more text"])", "half of a surrogate pair"},
      {R"(["\ud83d\n, and some more text"])", "half of a surrogate pair"},
      {R"(["\ud83d\u0041, and some more text"])", "half of a surrogate pair"},
      {R"(["\ude00, and some more text"])", "half of a surrogate pair"},
      {"[\n\"caf\xE9\"]", "line 2, column 5: not UTF-8 text: it has the byte 0xE9"},
      {"<!DOCTYPE html>", "it is a web page"},
      {std::string(100000, '['), "too deep"}};
  for (const auto& [text, cause] : cases) BOOST_TEST(fails_with(cause, [&] { Json::parse(text, "f.json"); }));
}

BOOST_AUTO_TEST_CASE(every_double_comes_back_from_its_digits) {
  std::mt19937_64 random(1);
  for (int trial = 0; trial < 3000; ++trial) {
    const auto any = std::bit_cast<double>(random());
    const double value =
        trial % 2 == 0 && std::isfinite(any) ? any : std::generate_canonical<double, 53>(random);
    const std::string digits = fmt::format("{}", value);
    BOOST_REQUIRE_MESSAGE(Json::parse(digits, "").number() == value, digits);
    BOOST_REQUIRE_MESSAGE(Json::parse("[" + digits + ", \"then more\"]", "").items()[0].number() == value,
                          digits);
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
