#include "text/tokenizer.hpp"

#include <algorithm>

#include "helpers/testing.hpp"
#include "support/error.hpp"
#include "text/text_stream.hpp"
#include "text/tokenizer_spec.hpp"

namespace ck::test {
namespace {

using Ids = std::vector<TokenId>;
using Strings = std::vector<std::string>;

constexpr std::string_view small_model = R"("vocab": {"a": 0, "b": 1, "ab": 2, "ba": 3}, "merges": ["a b"])";

Tokenizer load_style(const std::string& name) {
  return Tokenizer::load(fixture("tokenizers") / name / "tokenizer.json");
}

/// `members` and `model` are JSON members without their braces.
Tokenizer load_json(std::string_view members, std::string_view model = small_model) {
  const TempDir dir;
  const std::string json =
      fmt::format(R"({{{}{}"model": {{{}}}}})", members, members.empty() ? "" : ",", model);
  return Tokenizer::load(dir.write("tokenizer.json", json));
}

Tokenizer splitting_on(const std::string& pattern) {
  return Tokenizer({.pre_tokenizer = {stage::Split{pattern}},
                    .vocabulary = {"a", "b", "ab"},
                    .model = BpeSpec{.merges = {{"a", "b"}}}});
}

Ids ids_of(const Tokenizer& tokenizer, const Strings& tokens) {
  Ids ids;
  for (const std::string& token : tokens) ids.push_back(tokenizer.find(token).value());
  return ids;
}

/// What each push gives, and then what finish gives.
Strings stream(const Tokenizer& tokenizer, const Strings& tokens, const Strings& context = {}) {
  TextStream text(tokenizer, ids_of(tokenizer, context));
  Strings parts;
  for (const TokenId id : ids_of(tokenizer, tokens)) parts.push_back(text.push(id));
  parts.push_back(text.finish());
  return parts;
}

std::string repeat(std::string_view part, size_t count) {
  std::string text;
  for (size_t i = 0; i < count; ++i) text += part;
  return text;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(tokenizer)

BOOST_AUTO_TEST_CASE(merges_are_strings_or_pairs) {
  for (const std::string merges : {R"(["b a", "a b"])", R"([["b", "a"], ["a", "b"]])"}) {
    const Tokenizer tokenizer =
        load_json("", R"("vocab": {"a": 0, "b": 1, "ab": 2, "ba": 3}, "merges": )" + merges);
    BOOST_TEST(tokenizer.encode("abaab") == (Ids{0, 3, 2}));
  }
}

BOOST_AUTO_TEST_CASE(ignore_merges_looks_the_whole_word_up) {
  BOOST_TEST(load_json("").encode("ba") == (Ids{1, 0}));
  BOOST_TEST(load_json("", fmt::format(R"({}, "ignore_merges": true)", small_model)).encode("ba") == Ids{3});
}

BOOST_AUTO_TEST_CASE(decomposed_accents_are_composed_where_the_file_says_so) {
  const Tokenizer nfc = load_style("qwen");
  BOOST_TEST(nfc.encode("cafe\u0301") == nfc.encode("caf\u00E9"));
  const Tokenizer plain = load_style("smollm2");
  BOOST_TEST(plain.decode(plain.encode("cafe\u0301")) == "cafe\u0301");
}

BOOST_AUTO_TEST_CASE(the_file_decides_on_a_space_after_a_special_token) {
  for (const auto& [style, token] :
       {std::pair{"llama2", "▁G"}, {"metaspace_always", "▁G"}, {"mistral", "G"}}) {
    const Tokenizer tokenizer = load_style(style);
    BOOST_TEST(tokenizer.encode("<s>G", {.add_special_tokens = false}) == ids_of(tokenizer, {"<s>", token}),
               style);
  }
}

BOOST_AUTO_TEST_CASE(long_runs_come_back_unchanged) {
  for (const char* style : {"gpt2", "qwen", "llama2"}) {
    const Tokenizer tokenizer = load_style(style);
    for (const std::string& text : {std::string(1'000'000, 'a'), std::string(200'000, ' ') + "x",
                                    repeat(" \n", 100'000), repeat("7", 200'000), repeat("<|", 100'000)}) {
      BOOST_TEST((tokenizer.decode(tokenizer.encode(text)) == text), style << " on " << text.substr(0, 4));
    }
  }
  const Tokenizer nfc = load_style("qwen");
  BOOST_TEST((nfc.decode(nfc.encode(repeat("\u0301\u0323", 100'000))) ==
              repeat("\u0323", 100'000) + repeat("\u0301", 100'000)));
}

BOOST_AUTO_TEST_CASE(special_tokens_that_overlap_a_literal_range_stay_text) {
  // The normalisers move the text, and a normalised token must still be matched with its range.
  for (const bool normalized : {false, true}) {
    const Tokenizer tokenizer(
        {.added_tokens = {{.id = 9, .content = "<s>", .special = true, .normalized = normalized}},
         .normalizer = {stage::UnicodeForm{}, stage::Replace{" ", "▁"}},
         .vocabulary = {"<", "s", ">", "▁", "\u00E9"}});
    const std::string text = "e\u0301  <s><s><s>";
    const Ids middle_as_text{4, 3, 3, 9, 0, 1, 2, 9};
    for (const TextRange range : {TextRange{8, 11}, {8, 9}, {10, 11}}) {
      BOOST_TEST(tokenizer.encode(text, {.literal = {{0, 5}, range}}) == middle_as_text);
    }
    BOOST_TEST(tokenizer.encode(text, {.literal = {{9, 9}}}) == (Ids{4, 3, 3, 9, 9, 9}));
    BOOST_TEST(
        fails_with("not within a text of 14 bytes", [&] { tokenizer.encode(text, {.literal = {{3, 15}}}); }));
  }
}

BOOST_AUTO_TEST_CASE(merges_do_not_rebuild_a_literal_special_token) {
  for (const char* ignore_merges : {"false", "true"}) {
    const Tokenizer tokenizer =
        load_json(R"("added_tokens": [{"id": 2, "content": "ab", "special": true}])",
                  fmt::format(R"({}, "ignore_merges": {})", small_model, ignore_merges));
    BOOST_TEST(tokenizer.encode("ab") == Ids{2});
    BOOST_TEST(tokenizer.encode("ab", {.literal = {{0, 2}}}) == (Ids{0, 1}));
  }
}

BOOST_AUTO_TEST_CASE(looks_tokens_up) {
  const Tokenizer tokenizer = load_json(R"("added_tokens": [{"id": 4, "content": "<x>", "special": true},
                                                            {"id": 77, "content": "<y>"}])");
  BOOST_TEST(ids_of(tokenizer, {"ab", "<x>", "<y>"}) == (Ids{2, 4, 5}));
  BOOST_TEST(!tokenizer.find("c"));
  BOOST_TEST(tokenizer.special_tokens() == Strings{"<x>"});
  BOOST_TEST(tokenizer.decode(Ids{-1, 0, 4, 5, 6, INT32_MAX}) == "a <y>");
}

BOOST_AUTO_TEST_CASE(invalid_utf8_is_refused_with_its_place) {
  const Tokenizer tokenizer = load_json("");
  for (const std::string bad :
       {"\x80", "\xC0\xAF", "\xE0\x80\x80", "\xED\xA0\x80", "\xF4\x90\x80\x80", "\xE4\xB8"}) {
    BOOST_TEST(fails_with("line 1, column 3", [&] { tokenizer.encode("a\u00E9" + bad); }));
  }
}

BOOST_AUTO_TEST_CASE(what_cannot_be_encoded_is_an_error_and_not_a_loss) {
  const Tokenizer without_unknown = load_json("", R"("vocab": [["a", -1]])");
  BOOST_TEST(fails_with("has no unknown token", [&] { without_unknown.encode("ab"); }));
  BOOST_TEST(fails_with("leaves no room for text", [&] { load_style("bert").encode_input("a", "b", 3); }));
  const Tokenizer without_pairs = load_json(
      R"("post_processor": {"type": "TemplateProcessing", "single": [{"Sequence": {"id": "A"}}], "pair": []})");
  BOOST_TEST(fails_with("two texts", [&] { without_pairs.encode_input("a", "b", 0); }));
}

BOOST_AUTO_TEST_CASE(a_pair_with_a_token_that_is_not_declared_does_not_hinder_single_texts) {
  const Tokenizer tokenizer = load_json(R"("post_processor": {"type": "TemplateProcessing",
      "single": [{"Sequence": {"id": "A"}}], "special_tokens": {},
      "pair": [{"SpecialToken": {"id": "<s>"}}, {"Sequence": {"id": "A"}}, {"Sequence": {"id": "B"}}]})",
                                        R"("vocab": [["a", -1]])");
  BOOST_TEST(tokenizer.encode("a") == std::vector<TokenId>{0});
  BOOST_TEST(fails_with("two texts", [&] { tokenizer.encode_input("a", "a", 0); }));
}

BOOST_AUTO_TEST_CASE(a_prefix_of_word_pieces_is_no_longer_than_a_token) {
  const std::string model = fmt::format(
      R"("vocab": {{"a": 0}}, "unk_token": "a", "continuing_subword_prefix": "{}", "max_input_chars_per_word": 9)",
      std::string(1025, '#'));
  BOOST_TEST(fails_with("continuing_subword_prefix is longer than 1024", [&] { load_json("", model); }));
}

BOOST_AUTO_TEST_CASE(what_is_not_implemented_is_refused_by_name) {
  const std::pair<std::string_view, std::string_view> stages[] = {
      {R"("normalizer": {"type": "Sequence", "normalizers": [{"type": "Nmt"}]})",
       R"(tokenizer.json: normalizer.normalizers[0].type: "Nmt" is not supported)"},
      {R"("normalizer": {"type": "Replace", "pattern": {"Regex": "\\w"}, "content": ""})", "\\w"},
      {R"("normalizer": {"type": "Precompiled", "precompiled_charsmap": "a?=="})", "expected Base64"},
      {R"("normalizer": {"type": "Precompiled", "precompiled_charsmap": "CAAAAAAA"})", "charsmap is damaged"},
      {R"("normalizer": {"type": "Replace", "pattern": {"String": ""}, "content": "a"})", "pattern"},
      {R"("pre_tokenizer": {"type": "UnicodeScripts"})", "UnicodeScripts"},
      {R"("pre_tokenizer": {"type": "Punctuation", "behavior": "Removed"})", "Removed"},
      {R"("pre_tokenizer": {"type": "ByteLevel", "reverse": true})", "reverse: unknown key"},
      {R"("pre_tokenizer": {"type": "Split", "pattern": {"Regex": "a"}, "behavior": "Doubled"})", "Doubled"},
      {R"("pre_tokenizer": {"type": "Metaspace", "replacement": "_", "prepend_scheme": "last"})", "last"},
      {R"("pre_tokenizer": {"type": "Metaspace", "replacement": ""})", "expected one character"},
      {R"("post_processor": {"type": "RobertaProcessing", "cls": ["a"], "sep": ["a"]})",
       "a token and its id"},
      {R"("post_processor": {"type": "TemplateProcessing", "single": []})", "exactly once"},
      {R"("decoder": {"type": "CTC"})", "CTC"},
      {R"("decoder": {"type": "Strip", "content": " ", "start": 1, "stop": 0})", "Strip"},
  };
  for (const auto& entry : stages) BOOST_TEST(fails_with(entry.second, [&] { load_json(entry.first); }));

  const std::pair<std::string_view, std::string_view> models[] = {
      {R"("type": "WordLevel", "vocab": {})", "WordLevel"},
      {R"("vocab": [["a", 0]], "unk_id": 1)", "unknown token 1 is not in the vocabulary"},
      {R"("vocab": [["a"]])", "vocab[0]: expected a token and its score"},
      {R"("vocab": {"a": 0}, "unk_token": "?", "continuing_subword_prefix": "", "max_input_chars_per_word": 9)",
       R"("?" is not in the vocabulary)"},
      {R"("vocab": {"a": 0})", "only BPE"},
      {R"("vocab": {"a": 0}, "merges": [], "dropout": 0.1)", "dropout"},
      {R"("vocab": {"a": 0}, "merges": [], "end_of_word_suffix": "</w>")", "end_of_word_suffix"},
      {R"("vocab": {"a": 0}, "merges": [], "unk_token": "?")", R"("?" is not in the vocabulary)"},
      {R"("vocab": {"a": 0}, "merges": ["a a"])", R"(tokenizer.json: merges: "aa" is not in the vocabulary)"},
      {R"("vocab": {"a": 0}, "merges": ["a"])", "merges[0]: expected two tokens"},
      {R"("vocab": {"a": 0, "b": 0}, "merges": [])", "has the id 0 too"},
      {R"("vocab": {"a": 2000000000}, "merges": [])", "outside the range"},
      {R"("vocab": {}, "merges": [])", "empty"},
  };
  for (const auto& entry : models) BOOST_TEST(fails_with(entry.second, [&] { load_json("", entry.first); }));
}

BOOST_AUTO_TEST_CASE(a_small_file_cannot_blow_a_text_up) {
  const auto thirty = [](std::string_view key, std::string_view list, const std::string& stage) {
    return fmt::format(R"("{}": {{"type": "Sequence", "{}": [{}{}]}})", key, list, repeat(stage + ",", 29),
                       stage);
  };
  const std::string doubling = R"({"type": "Replace", "pattern": {"String": "a"}, "content": "aa"})";
  std::string growing_tokens = R"("normalizer": {"type": "Prepend", "prepend": ")" + repeat("a", 250) +
                               R"("}, "added_tokens": [{"id": 4, "content": "<x>"})";
  for (int i = 0; i < 500; ++i)
    growing_tokens += fmt::format(R"(, {{"id": {}, "content": "{:1000}", "normalized": true}})", 5 + i, i);
  const std::pair<std::string, std::string_view> files[] = {
      {growing_tokens + "]", "the added tokens could take more than 100.0 MB"},
      {thirty("normalizer", "normalizers", doubling), "a text more than 256 times"},
      {thirty("pre_tokenizer", "pretokenizers", R"({"type": "ByteLevel"})"), "a text more than 256 times"},
      {thirty("decoder", "decoders", doubling), "a token more than 256 times"},
      {R"("added_tokens": [{"id": 4, "content": ")" + repeat("a", 1025) + R"("}])", "longer than 1024 bytes"},
      {R"("post_processor": {"type": "TemplateProcessing", "special_tokens": {"s": {"ids": [)" +
           repeat("0,", 40) + R"(0]}}, "single": [)" + repeat(R"({"SpecialToken": {"id": "s"}},)", 40) +
           R"({"Sequence": {"id": "A"}}]})",
       "more than 1024 tokens"},
  };
  for (const auto& entry : files) BOOST_TEST(fails_with(entry.second, [&] { load_json(entry.first); }));
}

BOOST_AUTO_TEST_CASE(regular_expressions_that_pcre2_would_misread_are_refused) {
  for (const char* pattern :
       {R"(\h)", R"(\w+)", R"([a\S])", "[a[b]]", "[a&&b]", "a{1,3}+", "a{,2}", "(?m:.)"}) {
    BOOST_TEST(fails_with("not supported", [&] { splitting_on(pattern); }));
  }
  for (const char* pattern : {"(a", "a\\", "\\p{L"})
    BOOST_TEST(fails_with("not valid", [&] { splitting_on(pattern); }));
  BOOST_TEST(fails_with("limit", [] { splitting_on("(a+)+$").encode(std::string(60, 'a') + "b"); }));
  // This one would succeed, after a million steps for each character.
  BOOST_TEST(fails_with("limit", [] { splitting_on(R"((?:.?|.??){9}\A\z|.)").encode(repeat("ab", 10)); }));
  BOOST_TEST(splitting_on("x*").encode("ab") == (Ids{0, 1}));
  BOOST_TEST(splitting_on(R"(\p{L}+|\s)").encode("ab") == Ids{2});
}

BOOST_AUTO_TEST_CASE(a_stream_holds_back_only_an_unfinished_character) {
  // These spell the bytes E4 B8 AD of 中.
  const Tokenizer tokenizer = load_style("gpt2");
  BOOST_TEST(stream(tokenizer, {"a", "ä", "¸", "Ń"}) == (Strings{"a", "", "", "中", ""}));
  BOOST_TEST(stream(tokenizer, {"ä", "<|endoftext|>", "¸", "a"}) == (Strings{"", "", "", "\uFFFDa", ""}));
  BOOST_TEST(stream(tokenizer, {"¸", "ä", "¸"}) == (Strings{"\uFFFD", "", "", "\uFFFD"}));
}

BOOST_AUTO_TEST_CASE(a_stream_holds_back_fallback_bytes_while_their_run_can_break) {
  const Tokenizer tokenizer = load_style("llama2");
  BOOST_TEST(stream(tokenizer, {"<0xC3>", "<0xA9>", "a"}) == (Strings{"", "", "\u00E9a", ""}));
  BOOST_TEST(stream(tokenizer, {"<0x41>", "<0xFF>", "<0x41>", "a", "<0x41>"}) ==
             (Strings{"", "\uFFFD\uFFFD", "\uFFFD", "a", "", "A"}));
}

BOOST_AUTO_TEST_CASE(a_stream_keeps_a_leading_space_after_context) {
  for (const char* style : {"llama2", "metaspace_always"}) {
    const Tokenizer tokenizer = load_style(style);
    BOOST_TEST(stream(tokenizer, {"▁G", "▁G"}) == (Strings{"G", " G", ""}));
    BOOST_TEST(stream(tokenizer, {"▁G"}, {"<s>"}) == (Strings{"G", ""}));
    BOOST_TEST(stream(tokenizer, {"▁G"}, {"<s>", "a"}) == (Strings{" G", ""}));
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
