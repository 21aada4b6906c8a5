#include "encode/encoder_language.hpp"
#include "helpers/testing.hpp"
#include "support/utf8.hpp"

namespace ck::test {
namespace {

EncoderLanguage language_at(const fs::path& folder) { return EncoderLanguage(open_model(folder)); }

std::string words_of_size(size_t bytes) {
  std::string text;
  for (int i = 0; text.size() < bytes; ++i) text += i % 7 == 0 ? "café " : i % 3 == 0 ? "the dog " : "quick ";
  return text;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(encoder_language)

BOOST_AUTO_TEST_CASE(a_long_text_is_cut_and_says_by_how_much) {
  const EncoderLanguage language = language_at(fixture("encoders/bert"));
  const std::string text = words_of_size(2000);
  const int64_t all = std::ssize(language.tokenizer().encode(text));
  BOOST_TEST(language.text(text).ids.size() == 48U);
  BOOST_TEST(language.text(text).cut == all - 48);
  BOOST_TEST(language.text(text, {.max_length = 64}).cut == all - 64);
  BOOST_TEST(fails_with("1 to 64 tokens", [&] { language.text(text, {.max_length = 65}); }));
  BOOST_TEST(fails_with("no room", [&] { language.check({.max_length = 2}); }));
}

BOOST_AUTO_TEST_CASE(a_huge_text_keeps_the_same_tokens_though_only_a_part_is_read) {
  const TempDir from_left;
  fs::copy(fixture("encoders/bert"), from_left.path(), fs::copy_options::recursive);
  from_left.write(
      "tokenizer.json",
      utf8::replace_all(
          content_of(from_left.path() / "tokenizer.json"), R"("truncation":null)",
          R"("truncation":{"direction":"Left","max_length":48,"strategy":"LongestFirst","stride":0})"));
  BOOST_TEST(language_at(from_left.path()).tokenizer().cuts_from_left());
  const std::string huge = "fox " + words_of_size(140'000) + "jumps";
  for (const fs::path& folder : {fixture("encoders/bert"), from_left.path()}) {
    const EncoderLanguage language = language_at(folder);
    const Encoding whole = language.tokenizer().encode_input(huge, std::nullopt, 48);
    const EncoderInput input = language.text(huge);
    BOOST_TEST(input.ids == whole.ids);
    BOOST_TEST((input.cut > 0 && input.cut < whole.cut));
    const std::string other = words_of_size(300);
    BOOST_TEST(language.pair(huge, other).ids == language.tokenizer().encode_input(huge, other, 48).ids);
  }
}

BOOST_AUTO_TEST_CASE(words_after_a_huge_blank_are_not_lost_and_a_late_bad_byte_is_found) {
  const EncoderLanguage language = language_at(fixture("encoders/bert"));
  const std::string blank(140'000, ' ');
  BOOST_TEST(language.text(blank + "the dog").ids == language.text("the dog").ids);
  BOOST_TEST(fails_with("not UTF-8", [&] { language.text(words_of_size(140'000) + "\xFF"); }));
}

BOOST_AUTO_TEST_CASE(ids_are_checked_and_keep_their_last_special_token_when_cut) {
  const EncoderLanguage language = language_at(fixture("encoders/bert"));
  const std::string text = words_of_size(500);
  BOOST_TEST(language.tokens(language.tokenizer().encode(text)).ids == language.text(text).ids);
  BOOST_TEST(fails_with("token 100000", [&] { language.tokens(std::vector{1, 100000}); }));
  BOOST_TEST(fails_with("token -1", [&] { language.tokens(std::vector{-1}); }));
  BOOST_TEST(fails_with("no tokens", [&] { language.tokens({}); }));
}

BOOST_AUTO_TEST_CASE(prompts_go_by_name) {
  const EncoderLanguage language = language_at(fixture("encoders/bert"));
  BOOST_TEST(language.text("dog", {language.prompt_named("query")}).ids == language.text("query: dog").ids);
  BOOST_TEST(fails_with("it has document, query", [&] { language.prompt_named("qeury"); }));
  BOOST_TEST(language_at(fixture("encoders/modernbert")).prompt_named("document").empty());
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
