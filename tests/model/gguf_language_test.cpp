#include "generate/gguf_language.hpp"

#include "generate/language.hpp"
#include "helpers/testing.hpp"
#include "support/json.hpp"
#include "text/tokenizer_spec.hpp"

namespace ck::test {
namespace {

using Ids = std::vector<TokenId>;

fs::path vocabulary(const std::string& name) { return fixture("gguf/tokenizers") / (name + ".gguf"); }

}  // namespace

BOOST_AUTO_TEST_SUITE(gguf_language)

BOOST_AUTO_TEST_CASE(ids_and_text_are_those_of_the_tokenizer_that_the_file_was_made_from) {
  for (const std::string name : {"gpt2", "smollm2", "llama3", "qwen", "llama2"}) {
    const Tokenizer tokenizer = gguf::read_tokenizer(gguf::File::read(vocabulary(name)));
    int checked = 0;
    for (const Json& entry : Json::load(fixture("tokenizers") / name / "cases.json").items()) {
      Ids ids;
      for (const Json& id : entry.at("ids").items()) ids.push_back(static_cast<TokenId>(id.integer()));
      const std::string_view text = entry.string_or("text", "");
      // A GGUF file cannot say that an added token is matched after normalising, as these two are.
      const auto has = [&](std::string_view token) { return text.find(token) != std::string_view::npos; };
      if (!entry.find("text") || has("<pad>") || has("ne\u0301e")) continue;
      BOOST_TEST((tokenizer.encode(text) == ids), name << ": " << text);
      BOOST_TEST(tokenizer.decode(ids) == entry.string_or("decoded", text));
      ++checked;
    }
    BOOST_TEST(checked > 20);
  }
}

BOOST_AUTO_TEST_CASE(the_best_score_merges_first_and_the_leftmost_among_equals) {
  const auto encode = [](std::vector<double> scores) {
    return Tokenizer({.bpe = {.vocabulary = {"a", "b", "c", "bc", "ab"}, .scores = std::move(scores)}})
        .encode("abc");
  };
  BOOST_TEST(encode({0, 0, 0, -1, -2}) == (Ids{0, 3}));
  BOOST_TEST(encode({0, 0, 0, -2, -1}) == (Ids{4, 2}));
  BOOST_TEST(encode({0, 0, 0, -1, -1}) == (Ids{4, 2}));
}

BOOST_AUTO_TEST_CASE(the_template_the_stop_ids_and_the_sampling_come_from_the_file) {
  const Language llama2(vocabulary("llama2"), true);
  Ids expected = llama2.tokenizer()->encode("a </s>", {.literal = {{0, 6}}});
  expected.push_back(2);
  BOOST_TEST(llama2.encode(std::vector<ChatMessage>{{"user", "a </s>"}}) == expected);
  BOOST_TEST(llama2.stop_ids() == Ids{2});
  BOOST_TEST(
      (llama2.config().do_sample && llama2.config().temperature == 0.6 && llama2.config().top_k == 20));

  const Language llama3(vocabulary("llama3"), true);
  BOOST_TEST((!llama3.chats() && !llama3.config().do_sample));
  BOOST_TEST(llama3.stop_ids() == Ids{*llama3.tokenizer()->find("<|eot_id|>")});
  const Language gpt2(vocabulary("gpt2"), true);
  BOOST_TEST(gpt2.encode("") == Ids{*gpt2.tokenizer()->find("<|endoftext|>")});
}

BOOST_AUTO_TEST_CASE(another_tokenizer_is_refused_by_name_once_text_is_given) {
  const TempDir dir;
  for (const auto& [from, to, message] :
       {std::tuple("smollm", "falcon", "tokenizer.ggml.pre: \"falcon\" is not supported"),
        {"gpt2", "bert", "tokenizer.ggml.model: \"bert\" is not supported"},
        {"gpt2", "none", "it holds no tokenizer"},
        {"<|im_start", "<|im_star\xFF", "is not valid UTF-8"}}) {
    std::string content = content_of(vocabulary("smollm2"));
    content.replace(content.find(from), std::string_view(to).size(), to);
    const Language language(dir.write("other.gguf", content), false);
    BOOST_TEST(fails_with(message, [&] { language.encode("text"); }));
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
