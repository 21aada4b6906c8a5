#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include "answers.hpp"

namespace ck::test {
namespace {

std::string as_json(std::string_view text) { return boost::json::serialize(boost::json::value(text)); }

boost::test_tools::assertion_result sorts(std::string_view keyword, std::string_view value,
                                          std::vector<std::string> good, std::vector<std::string> bad) {
  for (std::string& text : good) text = as_json(text);
  for (std::string& text : bad) text = as_json(text);
  return separates(fmt::format(R"({{"{}": {}}})", keyword, as_json(value)), good, bad);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(pattern)

BOOST_AUTO_TEST_CASE(a_match_may_lie_anywhere_unless_it_is_anchored) {
  BOOST_TEST(sorts("pattern", "b+c", {"bc", "abbc\nd"}, {"", "b c"}));
  BOOST_TEST(sorts("pattern", "^a|b$", {"ax", "xb"}, {"xa", "bx", "b\n"}));
  BOOST_TEST(sorts("pattern", "(^|,)a($|,)", {"a", "x,a,y"}, {"xa", "ax"}));
  BOOST_TEST(sorts("pattern", "", {"", "a"}, {}));
}

BOOST_AUTO_TEST_CASE(groups_classes_and_counts) {
  BOOST_TEST(sorts("pattern", "^(?:a|(?<b>bc)){2,3}?x{2}y{1,}(z*)*$", {"abcxxy", "aaaxxyyzz"},
                   {"axxy", "aaaaxxy", "aaxy"}));
  BOOST_TEST(sorts("pattern", R"(^[\w-.\]-]\x41\u00e9[^a-y]\t\/{a}$)", {"-Aéz\t/{a}", "]Aé😀\t/{a}"},
                   {"/Aéz\t/{a}", "-Aéb\t/{a}"}));
  BOOST_TEST(sorts("pattern", R"(^\p{Lu}\P{L}$)", {"É1"}, {"é1", "Éa"}));
  BOOST_TEST(sorts("pattern", "^[A-Z][a-z]{1,3}$", {"Ab", "Abcd"}, {"A", "Abcde", "AB"}));
  BOOST_TEST(sorts("pattern", "^(a(aa?)?|b)?$", {"", "aaa", "b"}, {"aaaa", "ba"}));
}

BOOST_AUTO_TEST_CASE(a_string_matches_in_python_and_in_ecmascript) {
  BOOST_TEST(sorts("pattern", R"(^\d$)", {"7"}, {"٣"}));
  BOOST_TEST(sorts("pattern", R"(^\D$)", {"é"}, {"7", "٣"}));
  BOOST_TEST(sorts("pattern", R"(^[^\w]$)", {"€", " "}, {"é", "_"}));
  BOOST_TEST(sorts("pattern", R"(^\S$)", {"a"}, {"\x1C", "\uFEFF", "\u00A0"}));
  BOOST_TEST(sorts("pattern", "^.$", {"😀"}, {"\n", "\r", "\u2028"}));
  BOOST_TEST(sorts("pattern", R"(^[\w\W]$)", {"é", "\n"}, {}));
  BOOST_TEST(sorts("pattern", R"(^(?!\d+$))", {"1a", "1\n\n"}, {"1", "٣", "1\n"}));
}

BOOST_AUTO_TEST_CASE(lookaheads_at_the_start_all_hold) {
  BOOST_TEST(
      sorts("pattern", R"(^(?=.*\d)(?!\.)(?!.*\.\.)[a-z\d.]{3,}$)", {"a.1"}, {"abc", ".a1", "a..1", "a1"}));
}

BOOST_AUTO_TEST_CASE(what_no_automaton_follows_is_refused) {
  const std::pair<const char*, const char*> cases[] = {{R"((a)\1)", R"(`\1` is not supported)"},
                                                       {R"(\bword)", R"(`\b` is not supported)"},
                                                       {"a(?=b)", "lookahead"},
                                                       {"^(?=a)b|c", "lookahead"},
                                                       {"(?<!a)b", "lookbehind"},
                                                       {"(?i)a", "`(?i` is not supported"},
                                                       {"a++", "possessive"},
                                                       {"a**", "nothing to repeat"},
                                                       {"a{,3}", "no one meaning"},
                                                       {"a{3,2}", "out of order"},
                                                       {"[z-a]", "out of order"},
                                                       {"[]", "no one meaning"},
                                                       {"[[:alpha:]]", "not supported"},
                                                       {R"(\ud83d\ude00)", "surrogate"},
                                                       {R"(\p{Greek})", "general categories"},
                                                       {R"(\x4)", "hexadecimal"},
                                                       {"(a", "has no `)`"},
                                                       {"a)", "has no `(`"},
                                                       {"[a", "ends early"},
                                                       {"\\", "ends early"}};
  for (const auto& [text, message] : cases)
    BOOST_TEST(is_refused(fmt::format(R"({{"pattern": {}}})", as_json(text)), message), text);
}

BOOST_AUTO_TEST_CASE(formats) {
  BOOST_TEST(sorts("format", "date", {"2024-02-29", "2000-02-29", "1999-12-31"},
                   {"1900-02-29", "2023-02-29", "2024-04-31", "0000-01-01", "2024-1-01"}));
  BOOST_TEST(sorts("format", "time", {"23:59:59Z", "00:00:00.125+05:30"}, {"24:00:00Z", "12:00:00"}));
  BOOST_TEST(
      sorts("format", "date-time", {"1985-04-12T23:20:50.52Z"}, {"1985-04-12", "1985-04-12 23:20:50Z"}));
  BOOST_TEST(sorts("format", "duration", {"P1Y2M3DT4H5M6S", "PT36H", "P2W"}, {"P", "PT", "P1H"}));
  BOOST_TEST(sorts("format", "email", {"a.b+c@mail.example.org"}, {"a@b", "a..b@c.org", "a@-b.org"}));
  BOOST_TEST(sorts("format", "hostname", {"a-1.example"}, {"a-", "a..b", std::string(64, 'a')}));
  BOOST_TEST(sorts("format", "ipv4", {"0.10.199.255"}, {"256.0.0.1", "01.1.1.1", "1.1.1"}));
  BOOST_TEST(sorts("format", "ipv6", {"::", "1::", "a:b::c", "1:2:3:4:5:6:7:8"},
                   {"1::2::3", "1:2:3:4:5:6:7", "1:2:3:4::5:6:7:8"}));
  BOOST_TEST(sorts("format", "uri", {"https://u@example.org:8080/a%20b?c=d#e", "urn:isbn:1", "file:///a"},
                   {"/a", "http://a b", "http://a/%zz"}));
  BOOST_TEST(sorts("format", "uri-reference", {"", "../a?b", "#c", "http://example.org"}, {"a b", "1:a"}));
  BOOST_TEST(sorts("format", "uuid4", {"123e4567-e89b-42d3-a456-426614174000"},
                   {"123e4567-e89b-12d3-a456-426614174000"}));
  BOOST_TEST(sorts("format", "json-pointer", {"", "/a~1b/0"}, {"a", "/~2"}));
  BOOST_TEST(sorts("format", "byte", {"", "YQ==", "YWJj"}, {"YQ", "Y==="}));
  BOOST_TEST(separates(R"({"format": "nanoid", "pattern": "^a$"})", {R"("a")"}, {R"("b")"}));
  BOOST_TEST(is_refused(R"({"format": "nanoid"})", "nanoid"));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
