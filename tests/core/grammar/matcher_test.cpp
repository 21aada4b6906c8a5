#include "answers.hpp"

namespace ck::test {
namespace {

using grammar::Builder;
using grammar::Matcher;

constexpr std::string_view record =
    R"({"type": "object", "required": ["name", "code"], "additionalProperties": {"type": "integer"},
    "properties": {"name": {"type": "string", "minLength": 2, "maxLength": 5}, "code": {"type": "string", "pattern": "^[a-cé]+😀?$", "maxLength": 4},
                   "size": {"type": "number", "minimum": -1, "maximum": 12}, "tags": {"type": "array", "items": {"enum": ["é", "\n", null]}, "maxItems": 2}}})";

SharedGrammar tagged(std::string_view schema) {
  return grammar_of([&](Builder& builder) {
    const auto open = [&](std::string_view name) { return builder.text(fmt::format("<{}>", name)); };
    return builder.tagged_properties(
        Json::parse(schema, "schema"),
        {.before = open, .after = builder.text("</p>"), .values = {.banned = {"</p>"}}});
  });
}

SharedGrammar reasoning_then(std::string_view schema) {
  return grammar_of([&](Builder& builder) {
    return builder.sequence(
        {builder.text_until("k>"), builder.whitespace(), builder.json(Json::parse(schema, "schema"))});
  });
}

}  // namespace

BOOST_AUTO_TEST_SUITE(matcher)

BOOST_AUTO_TEST_CASE(a_mask_has_just_the_tokens_that_are_accepted) {
  const Tokens& tokens = byte_tokens();
  const std::pair<SharedGrammar, std::string> cases[] = {
      {compile(record), R"({"name":"é\nabc","code":"aé😀","":0,"a":1})"},
      {reasoning_then(R"({"type": "object"})"), "aék> {\"a\":1}"},
      {tagged(R"({"properties": {"a": {"type": "string"}, "b": {"pattern": "^[ab]+$"}}})"),
       "<a>x</</p><b>ab</p>"}};
  for (const auto& [rules, text] : cases) {
    Matcher masking = tokens.match(rules);
    for (size_t length = 0; length <= text.size(); ++length) {
      std::vector<TokenId> accepted;
      std::optional<Matcher> fresh;
      for (TokenId id = 0; id < tokens.tokenizer.size(); ++id) {
        if (!fresh) feed(fresh.emplace(tokens.match(rules)), text.substr(0, length));
        if (!fresh->accept(id)) continue;
        accepted.push_back(id);
        fresh.reset();
      }
      BOOST_TEST(tokens.allowed(masking) == accepted, "after " << text.substr(0, length));
      BOOST_REQUIRE(feed(masking, text.substr(length, 1)));
    }
  }
}

BOOST_AUTO_TEST_CASE(a_mask_keeps_the_allowed_logits_in_a_row_of_any_length) {
  for (const size_t length : {100, 256, 1000}) {
    Matcher matcher = byte_tokens().match(compile(R"({"enum": [1, 2]})"));
    std::vector<float> logits(length, 0.25F);
    matcher.mask(logits);
    for (size_t id = 0; id < length; ++id)
      BOOST_REQUIRE(logits[id] == (id == '1' || id == '2' ? 0.25F : -INFINITY));
  }
}

BOOST_AUTO_TEST_CASE(a_stop_token_comes_only_where_the_answer_may_end) {
  Matcher matcher = byte_tokens().match(compile(R"({"enum": [1, 12]})"));
  BOOST_TEST(!matcher.accept(stop_token));
  BOOST_TEST(!matcher.accept(-1));
  BOOST_TEST(matcher.accept('1'));
  BOOST_TEST((matcher.may_end() && !matcher.must_end()));
  BOOST_TEST((byte_tokens().allowed(matcher) == std::vector<TokenId>{'2', stop_token}));
  BOOST_TEST(matcher.accept('2'));
  BOOST_TEST(matcher.must_end());
  BOOST_TEST(byte_tokens().allowed(matcher) == std::vector{stop_token});

  Matcher text(compile(R"({"type": "string"})"), byte_tokens().vocabulary, {.stop_tokens = {'x'}});
  BOOST_TEST(feed(text, "\"a"));
  BOOST_TEST(std::ranges::count(byte_tokens().allowed(text), 'x') == 0);
  BOOST_TEST(!text.accept('x'));
}

BOOST_AUTO_TEST_CASE(special_tokens_come_only_where_they_are_named) {
  Matcher matcher = byte_tokens().match(grammar_of([](Builder& builder) {
    return builder.sequence(
        {builder.free_text(), builder.token(marker_token), builder.json(Json::parse("{}", "schema"))});
  }));
  const auto allows = [&](TokenId id) { return std::ranges::count(byte_tokens().allowed(matcher), id) == 1; };
  BOOST_TEST(feed(matcher, "so \"{\n"));
  BOOST_TEST((allows(marker_token) && !allows(quote_token) && !allows(stop_token)));
  BOOST_TEST(matcher.accept(marker_token));
  BOOST_TEST(!allows('x'));
  BOOST_TEST(matcher.accept('"'));
  BOOST_TEST((allows('x') && !allows(marker_token) && !allows(quote_token)));
}

BOOST_AUTO_TEST_CASE(answers_decode_to_valid_text_with_each_kind_of_vocabulary) {
  const SharedGrammar rules = compile(record);
  const SharedGrammar spaced = grammar_of([](Builder& builder) { return builder.text(" the a"); });
  std::mt19937 random(1);
  for (const std::string name :
       {"gemma", "llama2", "llama3", "metaspace_always", "mistral", "qwen", "smollm2"}) {
    const Tokens tokens(name);
    for (int i = 0; i < 4; ++i) {
      // That one has no braces.
      if (name != "metaspace_always")
        BOOST_TEST(separates(rules, {random_answer(tokens, rules, random).value()}, {}), name);
      BOOST_TEST(random_answer(tokens, spaced, random).value() == " the a", name);
    }
  }
}

BOOST_AUTO_TEST_CASE(a_leading_space_counts_unless_decoding_drops_it) {
  const Tokens tokens("llama2");
  const SharedGrammar rules = grammar_of([](Builder& builder) { return builder.text("a"); });
  for (const bool starts_text : {false, true}) {
    Matcher matcher(rules, tokens.vocabulary, {.starts_text = starts_text});
    BOOST_TEST(matcher.accept(tokens.tokenizer.find("▁a").value()) == starts_text);
  }
}

BOOST_AUTO_TEST_CASE(a_vocabulary_that_cannot_go_on_is_an_error) {
  TokenizerSpec spec;
  spec.vocabulary = {"a", "b"};
  const Tokens tokens(Tokenizer(std::move(spec)), 2);
  Matcher matcher = tokens.match(compile(R"({"type": "object"})"));
  BOOST_TEST(fails_with("vocabulary has no token", [&] { tokens.allowed(matcher); }));
}

BOOST_AUTO_TEST_CASE(free_text_ends_at_its_first_marker) {
  BOOST_TEST(separates(reasoning_then(R"({"type": "integer"})"), {"k>1", "kk k\n>k>\n\n12"},
                       {"1", "k>k>1", "k>     1", "\xFFk>1"}));
  BOOST_TEST(separates(grammar_of([](Builder& builder) { return builder.free_text({"aab", "é"}); }),
                       {"", "abaa"}, {"aaab", "xéx"}));
}

BOOST_AUTO_TEST_CASE(repetitions_may_be_empty_or_ambiguous) {
  const SharedGrammar rules = grammar_of([](Builder& builder) {
    const grammar::Rule gaps = builder.repeat(builder.optional(builder.whitespace()));
    return builder.sequence(
        {builder.repeat(builder.choice({builder.text("a"), builder.text("bb")}), 1, 2), gaps});
  });
  BOOST_TEST(separates(rules, {"a", "bba" + std::string(300, ' ')}, {"", "b", "aaa"}));
}

BOOST_AUTO_TEST_CASE(strings_may_be_quoted_by_a_token) {
  const SharedGrammar rules = compile(record, {.quote = quote_token, .banned = {"<q>"}});
  BOOST_TEST(separates(rules, {"{code:`ab`,name:`\"\\\n`,tags:[`\n`,null],x:1,xy:2}"},
                       {"{code:`ab`,name:\"ab\"}", "{code:`ab`,name:`<q>`}", "{code:`ab`,name:`a`}",
                        "{code:`ab`,name:`ab`,x:1,x:2}", "{code: `ab`,name:`ab`}"},
                       true));
}

BOOST_AUTO_TEST_CASE(properties_may_stand_between_tags) {
  BOOST_TEST(separates(
      tagged(record),
      {"<name>\"a\n</p><code>ab</p>", "<tags>[\"é\"]</p><name>ab</p><size>0.5</p><code>a</p>"},
      {"<name>ab</p>", "<name>a</p><code>a</p>", "<name>a</p></p><code>a</p>", "<name>ab</p><code>d</p>"}));
  BOOST_TEST(separates(compile("{}", {.python_words = true, .only_objects = true}), {R"({"a":[True,None]})"},
                       {"1", R"({"a":true})"}));
  BOOST_TEST(fails_with("allows no object", [] { tagged(R"({"type": "string"})"); }));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
