#include "train/chat_tokens.hpp"

#include <fmt/format.h>

#include "generate/language.hpp"
#include "helpers/testing.hpp"
#include "support/utf8.hpp"
#include "train/trainer.hpp"

namespace ck::test {
namespace {

using Ids = std::vector<TokenId>;

/// One of the styles of template, with markup that the tokenizer knows as special tokens.
struct Chatting {
  Chatting(const char* style, const char* tokenizer_name, const std::string& end_of_turn)
      : tokenizer(Tokenizer::load(fixture("tokenizers") / tokenizer_name / "tokenizer.json")),
        chat_template(source(style, end_of_turn), style, {{"bos_token", ""}, {"eos_token", end_of_turn}}),
        stop_ids{tokenizer.find(end_of_turn).value()} {}

  static std::string source(const char* style, const std::string& end_of_turn) {
    std::string text = content_of(fixture(fmt::format("chat/styles/{}.jinja", style)));
    for (const char* markup : {"<|close|>", "<|done|>"}) text = utf8::replace_all(text, markup, end_of_turn);
    return text;
  }

  std::vector<LabelledTokens> encode(std::span<const ChatMessage> messages) const {
    return encode_chat(messages, {chat_template, tokenizer, stop_ids, 0}, 1000);
  }

  /// Checks each run of labelled tokens against its message and the prompt that inference would give.
  size_t check(std::span<const ChatMessage> messages) const {
    const std::vector<LabelledTokens> sequences = encode(messages);
    auto answer = messages.begin();
    for (const auto& [tokens, targets] : sequences) {
      for (size_t start = 1; start < tokens.size(); ++start) {
        if (targets[start] == Batch::no_label || targets[start - 1] != Batch::no_label) continue;
        answer = std::ranges::find(answer + 1, messages.end(), "assistant", &ChatMessage::role);
        BOOST_REQUIRE((answer != messages.end()));
        const Ids prompt =
            encode_rendered(tokenizer, chat_template.render({messages.begin(), answer}, true, 0));
        BOOST_TEST(std::ranges::equal(std::span(tokens).first(start), prompt));
        const auto first = targets.begin() + static_cast<ptrdiff_t>(start);
        const Ids labelled(first, std::find(first, targets.end(), Batch::no_label));
        BOOST_TEST(labelled.back() == stop_ids[0]);
        BOOST_TEST(tokenizer.decode(labelled) == answer->content);
      }
    }
    BOOST_TEST((answer == messages.end() - 1));
    return sequences.size();
  }

  Tokenizer tokenizer;
  ChatTemplate chat_template;
  Ids stop_ids;
};

std::vector<ChatMessage> chat(std::string first_answer) {
  return {{"system", "Be brief."},
          {"user", "the cat"},
          {"assistant", std::move(first_answer)},
          {"user", "and then?"},
          {"assistant", "the end"}};
}

}  // namespace

BOOST_AUTO_TEST_SUITE(chat_tokens)

BOOST_AUTO_TEST_CASE(only_the_answers_and_their_ends_are_labelled) {
  BOOST_TEST(Chatting("smollm2", "smollm2", "<|im_end|>").check(chat("it sat")) == 1U);
  BOOST_TEST(Chatting("qwen2_5", "qwen", "<|im_end|>").check(chat("it sat")) == 1U);
  BOOST_TEST(Chatting("llama3_2", "llama3", "<|eot_id|>").check(chat("it sat")) == 1U);
  BOOST_TEST(Chatting("tinyllama", "llama2", "</s>").check(chat("it sat")) == 1U);
}

BOOST_AUTO_TEST_CASE(a_typed_end_token_stays_text_and_a_token_never_spans_prompt_and_answer) {
  const Chatting chatting("qwen2_5", "qwen", "<|im_end|>");
  BOOST_TEST(chatting.check(chat("it <|im_end|> sat")) == 1U);
  chatting.check(chat("\n\nit sat"));
}

BOOST_AUTO_TEST_CASE(turns_that_a_template_rewrites_get_sequences_of_their_own) {
  BOOST_TEST(Chatting("qwen3", "qwen", "<|im_end|>").check(chat("<think>\nhm\n</think>\n\nit sat")) == 2U);
  // This one moves the system message to the last turn, if that is the user's.
  BOOST_TEST(Chatting("mistral_v3", "mistral", "</s>").check(chat("it sat")) == 2U);
}

BOOST_AUTO_TEST_CASE(a_chat_without_an_answer_is_refused) {
  const std::vector<ChatMessage> messages{{"user", "a"}, {"gpt", "b"}};
  BOOST_TEST(
      fails_with("nothing to learn", [&] { Chatting("smollm2", "smollm2", "<|im_end|>").encode(messages); }));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
