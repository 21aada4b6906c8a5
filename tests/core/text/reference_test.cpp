// Holds the tokenizer against results of the `tokenizers` package: see
// tools/fixtures/make_tokenizer_fixtures.py.
#include <cstdlib>
#include <future>

#include <fmt/ranges.h>

#include "helpers/testing.hpp"
#include "support/error.hpp"
#include "support/json.hpp"
#include "support/utf8.hpp"
#include "text/pre_tokenizer.hpp"
#include "text/text_stream.hpp"
#include "text/tokenizer.hpp"
#include "text/tokenizer_json.hpp"

namespace ck::test {
namespace {

using Ids = std::vector<TokenId>;

constexpr const char* cases_variable = "CKERNEL_TOKENIZER_CASES";

Ids read_ids(const Json& list) {
  Ids ids;
  for (const Json& id : list.items()) ids.push_back(static_cast<TokenId>(id.integer()));
  return ids;
}

void expect_ids(const Ids& ids, const Json& expected) {
  const Ids wanted = read_ids(expected);
  if (ids == wanted) return;
  const auto rest = std::span(std::ranges::mismatch(ids, wanted).in1, ids.end());
  expected.reject(
      fmt::format("from index {} the ids are {:.80}", ids.size() - rest.size(), fmt::format("{}", rest)));
}

void check_input(const Tokenizer& tokenizer, const Json& entry) {
  const std::optional<Json> second = entry.find("second");
  const Encoding input = tokenizer.encode_input(entry.at("first").string(),
                                                second ? std::optional(second->string()) : std::nullopt,
                                                entry.at("max_length").integer());
  expect_ids(input.ids, entry.at("ids"));
  expect_ids(input.types, entry.at("types"));
  if (input.cut != entry.at("cut").integer()) entry.reject(fmt::format("cuts {} tokens", input.cut));
}

void check_case(const Tokenizer& tokenizer, const Json& entry) {
  if (entry.find("first")) return check_input(tokenizer, entry);
  const std::string_view text = entry.string_or("text", "");
  if (entry.find("text")) {
    expect_ids(tokenizer.encode(text), entry.at("ids"));
    expect_ids(tokenizer.encode(text, {.literal = {{0, text.size()}}}),
               entry.find("literal_ids").value_or(entry.at("ids")));
  }
  const Ids ids = read_ids(entry.at("ids"));
  const std::string decoded = tokenizer.decode(ids);
  if (decoded != entry.string_or("decoded", text))
    entry.reject(fmt::format("decodes to \"{:.200}\"", decoded));

  TextStream stream(tokenizer);
  std::string streamed;
  for (const TokenId id : ids) {
    const std::string part = stream.push(id);
    if (utf8::valid_size(part) != part.size()) entry.reject("streaming splits a character");
    streamed += part;
  }
  if (streamed + stream.finish() != decoded) entry.reject("streams another text than it decodes");
}

std::vector<std::string> mismatches(const Tokenizer& tokenizer, std::span<const Json> cases) {
  std::vector<std::string> messages;
  for (const Json& entry : cases) {
    try {
      check_case(tokenizer, entry);
    } catch (const Error& error) {
      messages.emplace_back(error.what());
    }
    if (messages.size() == 5) break;
  }
  return messages;
}

// Two threads share each tokenizer. Returns how many tokenizers there were.
int check_folders(const fs::path& root) {
  int count = 0;
  for (const fs::path& folder : fs::directory_iterator(root)) {
    if (!fs::is_directory(folder)) continue;
    const Tokenizer tokenizer = Tokenizer::load(folder / "tokenizer.json");
    const std::vector<Json> cases = Json::load(folder / "cases.json").items();
    BOOST_TEST_REQUIRE(cases.size() >= 100U);
    const size_t half = cases.size() / 2;
    auto other =
        std::async(std::launch::async, [&] { return mismatches(tokenizer, std::span(cases).first(half)); });
    for (const auto& messages : {mismatches(tokenizer, std::span(cases).subspan(half)), other.get()}) {
      BOOST_TEST(messages.empty(), fmt::format("{}", fmt::join(messages, "\n")));
    }
    ++count;
  }
  return count;
}

boost::test_tools::assertion_result cases_are_named(boost::unit_test::test_unit_id /*test*/) {
  boost::test_tools::assertion_result named(std::getenv(cases_variable) != nullptr);
  named.message() << cases_variable << " is not set";
  return named;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(reference)

BOOST_AUTO_TEST_CASE(small_tokenizers_of_every_style) {
  BOOST_TEST(check_folders(fixture("tokenizers")) == 19);
}

BOOST_AUTO_TEST_CASE(split_in_every_mode) {
  const Json file = Json::load(fixture("tokenizers/splits.json"));
  const std::vector<Json> texts = file.at("texts").items();
  const std::vector<Json> cases = file.at("cases").items();
  BOOST_TEST(cases.size() == 50U);
  const TempDir dir;
  for (const Json& entry : cases) {
    const std::string stage = entry.at("stage").dump();
    const fs::path path = dir.write(
        "tokenizer.json", R"({"model": {"vocab": {}, "merges": []}, "pre_tokenizer": )" + stage + "}");
    const PreTokenizer split(read_tokenizer_json(path).pre_tokenizer);
    for (size_t at = 0; at < texts.size(); ++at) {
      std::vector<std::string> words;
      split.feeding([&](PreTokenizer::Word word) { words.emplace_back(word.text); })(
          {texts[at].string(), true});
      BOOST_TEST_INFO(stage << " on " << texts[at].dump());
      BOOST_TEST(fmt::format("{}", fmt::join(words, "|")) == entry.at("words").items()[at].string());
    }
  }
}

BOOST_AUTO_TEST_CASE(real_tokenizers, *boost::unit_test::precondition(cases_are_named)) {
  BOOST_TEST(check_folders(std::getenv(cases_variable)) > 0);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
