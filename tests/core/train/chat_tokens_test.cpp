#include "train/data/chat_tokens.hpp"

#include <random>

#include <fmt/format.h>

#include "helpers/testing.hpp"
#include "language/language.hpp"
#include "support/utf8.hpp"
#include "train/data/chat_omissions.hpp"
#include "train/data/chat_record.hpp"
#include "train/data/json_edit.hpp"
#include "train/step/trainer.hpp"

namespace ck::test {
namespace {

using Ids = std::vector<TokenId>;

Chat as_chat(std::span<const ChatMessage> messages) {
  Chat chat;
  for (const auto& [role, content] : messages) {
    const std::string text =
        fmt::format(R"({{"role": "{}", "content": {}}})", role, json_string(content).dump());
    chat.messages.push_back(Json::parse(text, "message"));
  }
  return chat;
}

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
    return encode_whole(as_chat(messages)).sequences;
  }

  EncodedChat encode_whole(const Chat& chat) const {
    return encode_chat(chat, {chat_template, tokenizer, EndTokens(tokenizer, stop_ids), 0}, 1'000'000);
  }

  /// The text that is learnt from a record, with each end token as "$".
  std::string learnt(std::string_view record) const {
    const Chat chat = read_chat_record(Json::parse(record, "record"));
    const EncodedChat encoded = encode_whole(chat);
    refuse_omissions(chat, chat_template, 0);
    std::string text;
    for (const LabelledTokens& sequence : encoded.sequences) {
      for (const TokenId id : sequence.targets) {
        if (id != Batch::no_label) text += encoded.ends.contains(id) ? "$" : tokenizer.decode(Ids{id});
      }
    }
    return text;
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

std::vector<ChatMessage> long_chat(int exchanges, uint32_t seed, bool reasons) {
  const char* texts[] = {"the cat", "12", "and then?", "où", "a\nb", "<think>\nhm\n</think>\n\nit sat"};
  std::mt19937 random(seed);
  std::vector<ChatMessage> messages{{"system", "Be brief."}};
  for (int i = 0; i < exchanges; ++i) {
    messages.push_back({"user", texts[random() % 5]});
    messages.push_back({"assistant", texts[reasons && random() % 16 == 0 ? 5 : random() % 5]});
  }
  return messages;
}

/// ChatML, with `content` for each message's and `cue` after the prompt.
Chatting chat_ml_with(std::string_view content, std::string_view cue = "") {
  Chatting chatting("smollm2", "qwen", "<|im_end|>");
  chatting.chat_template = ChatTemplate(
      fmt::format("{{% for m in messages %}}<|im_start|>{{{{ m.role }}}}:{}<|im_end|>{{% endfor %}}"
                  "{{% if add_generation_prompt %}}<|im_start|>assistant:{}{{% endif %}}",
                  content, cue),
      "template", {});
  return chatting;
}

/// A record of one exchange. `answer` holds the assistant's keys, and `more` the record's others.
std::string exchange(std::string_view answer, std::string_view more = R"("id": 1)") {
  return fmt::format(
      R"({{"messages": [{{"role": "user", "content": "Q"}}, {{"role": "assistant", {}}}], {}}})", answer,
      more);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(chat_tokens)

BOOST_AUTO_TEST_CASE(only_the_answers_and_their_ends_are_labelled) {
  BOOST_TEST(Chatting("smollm2", "smollm2", "<|im_end|>").check(chat("it sat")) == 1U);
  BOOST_TEST(Chatting("qwen2_5", "qwen", "<|im_end|>").check(chat("it sat")) == 1U);
  BOOST_TEST(Chatting("llama3_2", "llama3", "<|eot_id|>").check(chat("it sat")) == 1U);
  BOOST_TEST(Chatting("tinyllama", "llama2", "</s>").check(chat("it sat")) == 1U);
}

BOOST_AUTO_TEST_CASE(a_users_end_token_stays_text_and_a_token_never_spans_prompt_and_answer) {
  const Chatting chatting("qwen2_5", "qwen", "<|im_end|>");
  std::vector<ChatMessage> typed = chat("it sat");
  typed[1].content = "the <|im_end|> cat";
  BOOST_TEST(chatting.check(typed) == 1U);
  chatting.check(chat("\n\nit sat"));
}

BOOST_AUTO_TEST_CASE(turns_that_a_template_rewrites_get_sequences_of_their_own) {
  BOOST_TEST(Chatting("qwen3", "qwen", "<|im_end|>").check(chat("<think>\nhm\n</think>\n\nit sat")) == 2U);
  // This one moves the system message to the last turn, if that is the user's.
  BOOST_TEST(Chatting("mistral_v3", "mistral", "</s>").check(chat("it sat")) == 2U);
}

BOOST_AUTO_TEST_CASE(each_turn_of_a_long_chat_follows_its_own_prompt) {
  for (const uint32_t seed : {1, 2}) {
    BOOST_TEST(Chatting("llama3_2", "llama3", "<|eot_id|>").check(long_chat(30, seed, false)) == 1U);
    BOOST_TEST(Chatting("tinyllama", "llama2", "</s>").check(long_chat(30, seed, false)) == 1U);
    Chatting("qwen3", "qwen", "<|im_end|>").check(long_chat(40, seed, true));
  }
  // No excerpt of the chat gives these numbers.
  BOOST_TEST(
      chat_ml_with("{{ loop.index if m.role == 'user' }}{{ m.content }}").check(long_chat(20, 3, false)) ==
      1U);
}

BOOST_AUTO_TEST_CASE(the_work_for_a_chat_grows_as_its_length) {
  const Chatting chatting("smollm2", "smollm2", "<|im_end|>");
  const auto work = [&](int exchanges) {
    return chatting.encode_whole(as_chat(long_chat(exchanges, 1, false))).rendered_messages;
  };
  BOOST_TEST(work(1000) < 12 * work(100));
}

BOOST_AUTO_TEST_CASE(reasoning_is_learnt_however_the_template_treats_it) {
  const std::string thinks = exchange(R"("content": "<think>\nHm.\n</think>\n\nA")");
  const std::string_view past = "{{ m.content.split('</think>')[-1] }}";
  BOOST_TEST(chat_ml_with(past).learnt(thinks) == "<think>\nHm.\n</think>\n\nA$");
  BOOST_TEST(chat_ml_with("{{ '<think></think>' if m.role == 'assistant' }}{{ m.content }}").learnt(thinks) ==
             "<think>\nHm.\n</think>\n\nA$");
  BOOST_TEST(chat_ml_with("{{ m.content }}", "<think>\n").learnt(thinks) == "Hm.\n</think>\n\nA$");
  BOOST_TEST(chat_ml_with("{{ m.content.split('</thought>')[-1] }}", "<thought>\n")
                 .learnt(exchange(R"("content": "<thought>\nHm.</thought>A")")) == "Hm.</thought>A$");

  const Chatting switched = chat_ml_with(fmt::format("{{{{ '</think>' if m.role == 'assistant' }}}}{}", past),
                                         "<think>{{ '</think>' if not enable_thinking }}");
  BOOST_TEST(switched.learnt(exchange(R"("content": "A")")) == "A$");
  BOOST_TEST(switched.learnt(exchange(R"("content": "A", "reasoning": "Hm.")")) == "Hm.</think>A$");
  BOOST_TEST(fails_with("thinking turned off", [&] {
    switched.learnt(exchange(R"("content": "A", "thinking": "Hm.")", R"("enable_thinking": false)"));
  }));
}

BOOST_AUTO_TEST_CASE(the_forms_that_data_sets_have_are_read) {
  const Chatting chatting = chat_ml_with("{{ m.content }}{{ tools[0].name if tools and m.role == 'user' }}");
  BOOST_TEST(chatting.learnt(
                 exchange(R"("content": [{"type": "text", "text": "A"}, {"text": "B"}], "tool_calls": [])",
                          R"("tools": "[{\"name\": \"f\"}]", "system": "", "prompt": "Q")")) == "AB$");
  BOOST_TEST(chatting.learnt(R"({"messages": [{"role": "user", "content": "Q"},
      {"role": "assistant", "content": "A", "weight": 0}, {"role": "user", "content": "R"},
      {"role": "assistant", "content": "B", "weight": 1}]})") == "B$");
}

BOOST_AUTO_TEST_CASE(a_key_that_would_be_dropped_is_refused_by_name) {
  const Chatting chatting = chat_ml_with("{{ m.content if m.role != 'system' }}");
  const char* plain = R"("content": "A")";
  const std::pair<std::string, const char*> cases[] = {
      {exchange(plain, R"("tools": [{"name": "f"}])"), R"(does not write "tools")"},
      {exchange(plain, R"("documents": [{"text": "d"}])"), R"(does not write "documents")"},
      {exchange(plain, R"("system": "Be brief.")"), R"(does not write message 1, whose role is "system")"},
      {exchange(plain, R"("functions": [1])"), "functions: this is not supported"},
      {exchange(plain, R"("system": "a", "system_prompt": "b")"), "system_prompt: the chat has another"},
      {exchange(R"("content": "A", "tool_calls": [{"name": "f"}])"), R"(does not write "tool_calls")"},
      {exchange(R"("content": "A", "reasoning_content": "Hm.")"), R"(does not write "reasoning_content")"},
      {exchange(R"("content": "A", "weight": 0.5)"), "messages[1].weight"},
      {exchange(R"("content": "A", "train": false)"), "messages[1].train"},
      {exchange(R"("content": [{"type": "image"}])"), "content[0].type: only text"},
      {R"({"messages": [{"role": "user", "content": "Q"}], "completion": "A"})", "completion: this is not"}};
  for (const auto& item : cases) BOOST_TEST(fails_with(item.second, [&] { chatting.learnt(item.first); }));

  const Chat named = read_chat_record(Json::parse(exchange(R"("content": "A", "name": "Bo")"), "record"));
  BOOST_TEST(omits_names(named, chatting.chat_template, 0));
  BOOST_TEST(!omits_names(named, chat_ml_with("{{ m.name }}{{ m.content }}").chat_template, 0));
}

BOOST_AUTO_TEST_CASE(a_chat_without_an_answer_is_refused) {
  const std::vector<ChatMessage> messages{{"user", "a"}, {"gpt", "b"}};
  BOOST_TEST(
      fails_with("nothing to learn", [&] { Chatting("smollm2", "smollm2", "<|im_end|>").encode(messages); }));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
