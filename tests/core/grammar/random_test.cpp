// The schemas come from tools/fixtures/make_schema_fixtures.py.
#include <sstream>

#include <fmt/ranges.h>

#include "answers.hpp"
#include "helpers/command.hpp"
#include "support/utf8.hpp"

namespace ck::test {
namespace {

struct RandomCase {
  Json line;
  SharedGrammar rules;

  std::vector<std::string> texts(std::string_view key) const {
    std::vector<std::string> all;
    for (const Json& text : line.at(key).items()) all.emplace_back(text.string());
    return all;
  }
};

/// Those that compile. A schema that has a valid text must.
std::vector<RandomCase> random_cases() {
  std::vector<RandomCase> cases;
  std::istringstream lines(content_of(fixture("schemas.jsonl")));
  for (std::string text; std::getline(lines, text);) {
    const Json line = Json::parse(text, "case");
    try {
      cases.push_back({line, compile(line.at("schema").dump())});
    } catch (const Error& error) {
      const bool may_overlap =
          text.find("\"oneOf\"") != std::string::npos || text.find("\"not\"") != std::string::npos;
      BOOST_TEST((may_overlap || line.at("valid").items().empty()), error.what() << " in " << text);
    }
  }
  BOOST_REQUIRE(cases.size() > 130);
  return cases;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(random_schemas)

BOOST_AUTO_TEST_CASE(texts_are_judged_as_jsonschema_judges_them) {
  for (const RandomCase& one : random_cases())
    BOOST_TEST(separates(one.rules, one.texts("valid"), one.texts("invalid")), one.line.at("schema").dump());
}

BOOST_AUTO_TEST_CASE(random_answers_meet_no_dead_end_and_validate_under_jsonschema) {
  std::mt19937 random(1);
  std::vector<std::string> schemas;
  std::vector<std::string> answers;
  size_t total = 0;
  for (const RandomCase& one : random_cases()) {
    const std::string place = fmt::format("\"#/prefixItems/{}/items/", schemas.size());
    schemas.push_back(R"({"items": )" + utf8::replace_all(one.line.at("schema").dump(), "\"#/", place) + "}");
    std::vector<std::string> finished;
    for (int i = 0; i < 3; ++i) {
      if (const auto answer = random_answer(byte_tokens(), one.rules, random)) finished.push_back(*answer);
    }
    total += finished.size();
    answers.push_back(fmt::format("[{}]", fmt::join(finished, ",")));
  }
  BOOST_TEST(total > 5 * schemas.size() / 2);
  const std::string all = fmt::format("[{}]", fmt::join(answers, ","));
  BOOST_TEST(Json::parse(all, "answers").items().size() == schemas.size());
  const TempDir dir;
  const std::string schema = fmt::format(R"({{"prefixItems": [{}]}})", fmt::join(schemas, ","));
  const Outcome outcome = run({"jsonschema", "--validator", "Draft202012Validator", "-i",
                               dir.write("answers.json", all), dir.write("schema.json", schema)});
  BOOST_TEST(outcome.code == 0, outcome.err);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
