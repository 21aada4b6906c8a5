#include "support/json.hpp"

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
  BOOST_TEST(fails_with("f.json: line 3: not valid", [] { Json::parse("{\n\"a\": 1,\n}", "f.json"); }));
  BOOST_TEST(fails_with("too deep", [] { Json::parse(std::string(100000, '['), "f.json"); }));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
