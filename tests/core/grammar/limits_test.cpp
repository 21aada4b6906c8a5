#include "answers.hpp"

namespace ck::test {
namespace {

/// `count` copies between commas, in which {0} is the copy's number and {1} the next.
std::string listed(int count, std::string_view each) {
  std::string text;
  for (int i = 0; i < count; ++i) text += (i == 0 ? "" : ",") + fmt::format(fmt::runtime(each), i, i + 1);
  return text;
}

std::string chain(int links, std::string_view link) {
  return fmt::format(R"({{"$ref": "#/$defs/0", "$defs": {{{}, "{}": {{}}}}}})", listed(links, link), links);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(limits)

BOOST_AUTO_TEST_CASE(a_schema_past_a_limit_is_refused) {
  BOOST_TEST(
      is_refused(R"({"title": ")" + std::string(2'000'000, 'a') + "\"}", "the limit is 2000000 bytes"));
  BOOST_TEST(
      is_refused(chain(5000, R"("{0}": {{"$ref": "#/$defs/{1}"}})"), "nest too deep; the limit is 64"));
  BOOST_TEST(is_refused(
      R"({"allOf": [)" + listed(40, R"({{"anyOf": [{{"minimum": {0}}}, {{"maxLength": {1}}}]}})") + "]}",
      "1024 alternatives"));
  BOOST_TEST(
      is_refused(R"({"properties": {)" + listed(1025, R"("{0}": true)") + "}}", "1024 optional properties"));
  BOOST_TEST(is_refused(R"({"pattern": ")" + std::string(100'000, '(') + "\"}", "nest too deep"));
  BOOST_TEST(is_refused(R"({"pattern": "a{99999999999}"})", "a count is over the limit"));
  BOOST_TEST(is_refused(R"({"pattern": "((a{1000}){1000}){1000}"})", "50000 states"));
  BOOST_TEST(is_refused(R"({"pattern": "(((){9999}){9999}){9999}"})", "steps"));
  BOOST_TEST(is_refused(R"({"pattern": "^a+$", "minLength": 1000000000})", "50000 states"));
}

BOOST_AUTO_TEST_CASE(a_long_chain_of_properties_takes_no_stack) {
  BOOST_TEST(separates(
      chain(3000, R"("{0}": {{"type": "object", "properties": {{"a": {{"$ref": "#/$defs/{1}"}}}}}})"),
      {R"({"a":{"a":{}}})"}, {R"({"a":1})"}));
}

BOOST_AUTO_TEST_CASE(readings_past_the_limit_are_dropped_and_the_rest_can_be_finished) {
  const SharedGrammar rules = compile(R"({"type": "object", "minProperties": 1, "properties": {)" +
                                      listed(500, R"("k{0}": {{"const": {0}}})") + R"(}, "anyOf": [)" +
                                      listed(10, R"({{"maxProperties": {1}}})") + "]}");
  grammar::Matcher matcher = byte_tokens().match(rules);
  std::vector<TokenId> answer;
  while (!matcher.must_end())
    BOOST_REQUIRE(matcher.accept(answer.emplace_back(byte_tokens().allowed(matcher).back())));
  BOOST_TEST(!Json::parse(byte_tokens().tokenizer.decode(answer), "answer").members().empty());
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
