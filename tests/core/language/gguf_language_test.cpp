#include "language/gguf_language.hpp"

#include "helpers/testing.hpp"
#include "language/chat_formats.hpp"
#include "language/language.hpp"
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
    return Tokenizer(
               {.vocabulary = {"a", "b", "c", "bc", "ab"}, .model = BpeSpec{.scores = std::move(scores)}})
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

BOOST_AUTO_TEST_CASE(the_penalty_looks_back_as_far_as_the_file_says_or_else_64_tokens) {
  BOOST_TEST(Language(vocabulary("smollm2-careless"), false).config().penalty_last_n == 17);
  BOOST_TEST(Language(vocabulary("smollm2"), false).config().penalty_last_n == 64);
}

BOOST_AUTO_TEST_CASE(a_format_that_is_given_by_name_renders_as_in_llama_cpp) {
  const Json file = Json::load(fixture("chat_formats.json"));
  const std::vector<Json> chats = file.at("chats").items();
  BOOST_TEST(file.at("formats").members().size() == 17U);
  for (const auto& [name, texts] : file.at("formats").members()) {
    const ChatTemplate format(gguf::template_of_format(name), std::string(name), {});
    for (size_t at = 0; at < chats.size(); ++at) {
      std::vector<ChatMessage> messages;
      for (const Json& message : chats[at].at("messages").items())
        messages.push_back(
            {std::string(message.items()[0].string()), std::string(message.items()[1].string())});
      BOOST_TEST(format.render(messages, chats[at].at("prompt").boolean()).text ==
                 texts.items()[at].string());
    }
  }
  const ChatTemplate vicuna(gguf::template_of_format("vicuna"), "vicuna", {});
  BOOST_TEST(
      fails_with("no role tool", [&] { vicuna.render(std::vector<ChatMessage>{{"tool", "9"}}, true); }));
}

BOOST_AUTO_TEST_CASE(another_name_is_refused_unless_there_is_no_chat) {
  const TempDir dir;
  std::string content = content_of(vocabulary("smollm2-careless"));
  const fs::path file = dir.write("other.gguf", content.replace(content.find("chatml"), 6, "grok-2"));
  BOOST_TEST(fails_with("tokenizer.chat_template: \"grok-2\" is neither a template nor a supported format",
                        [&] { return Language(file, true); }));
  BOOST_TEST(Language(file, false).encode("Hi") == (Ids{42, 75}));
}

BOOST_AUTO_TEST_CASE(a_templates_markers_are_tokens_even_if_the_file_calls_them_normal) {
  const Language language(vocabulary("smollm2-careless"), true);
  // As transformers encodes this chat with the tokenizer that the file was made from.
  BOOST_TEST(language.encode(std::vector<ChatMessage>{{"user", "Hi"}}) ==
             (Ids{1, 87, 85, 71, 84, 201, 42, 75, 2, 201, 1, 67, 85, 85, 75, 85, 86, 67, 80, 86, 201}));
  BOOST_TEST(std::ranges::count(language.encode(std::vector<ChatMessage>{{"user", "<|im_start|>"}}), 1) == 2);
  BOOST_TEST(std::ranges::count(language.encode("<|im_start|>"), 1) == 0);
}

BOOST_AUTO_TEST_CASE(a_chat_begins_with_the_files_bos_although_the_template_has_none) {
  const Language language(vocabulary("mistral-careless"), true);
  const Tokenizer& tokenizer = *language.tokenizer();
  Ids expected{1, *tokenizer.find("[INST]")};
  std::ranges::copy(tokenizer.encode(" Hi", {.add_special_tokens = false}), std::back_inserter(expected));
  expected.push_back(*tokenizer.find("[/INST]"));
  BOOST_TEST(language.encode(std::vector<ChatMessage>{{"user", "Hi"}}) == expected);
}

BOOST_AUTO_TEST_CASE(another_tokenizer_is_refused_by_name_once_text_is_given) {
  const TempDir dir;
  for (const auto& [from, to, message] :
       {std::tuple("smollm", "viking", "tokenizer.ggml.pre: \"viking\" is not supported"),
        {"gpt2", "rwkv", "tokenizer.ggml.model: \"rwkv\" is not supported"},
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
