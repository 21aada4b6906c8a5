// What happens as a chat outgrows the context.
#include "chatting.hpp"

namespace ck::test {
namespace {

/// With --json, which shows what the model was given.
class LongChat : public Chatting {
 public:
  Json ask(const std::string& question) {
    shown = enter(question);
    const size_t start = shown.find("\n{");
    BOOST_TEST_REQUIRE(start != std::string::npos, shown);
    return Json::parse(shown.substr(start, shown.rfind('}') + 1 - start), "the output");
  }
  std::string prompt_of(const Json& result) const {
    const Ids ids = ids_of(result.at("prompt_tokens"));
    return load_tokenizer(model.path()).decode(std::vector<TokenId>(ids.begin(), ids.end()));
  }

  std::string shown;
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(context, LongChat)

BOOST_AUTO_TEST_CASE(it_grows_past_the_usual_size_within_an_answer_and_keeps_its_cache) {
  start({"--json", "-n200"});
  const Json first = ask(std::string(3950, 'q'));
  BOOST_TEST(first.at("prompt_tokens").items().size() / 100 == 39U);
  BOOST_TEST(first.at("tokens").items().size() == 200U);
  BOOST_TEST(ask("more").at("cached_tokens").integer() > 3950);
  BOOST_TEST(shown.find("is full") == std::string::npos);
}

BOOST_AUTO_TEST_CASE(a_window_beyond_the_memory_is_used_as_far_as_it_fits) {
  model.write("config.json",
              R"({"model_type": "llama", "hidden_size": 16, "num_attention_heads": 64, "head_dim": 128,
      "intermediate_size": 16, "num_hidden_layers": 1, "vocab_size": 482, "max_position_embeddings": 100000000})");
  start({"--json", "-n2"});
  BOOST_TEST(ask("hi").at("tokens").items().size() == 2U);
}

BOOST_AUTO_TEST_CASE(then_the_oldest_turns_go_but_never_the_system_message) {
  set_window(200);
  script("Yes.");
  start({"--json", "--system=Be brief."});
  Words questions;
  int notices = 0;
  for (char letter = 'a'; letter <= 't'; ++letter) {
    const std::string last = questions.empty() ? "" : "user:" + questions.back() + "assistant:Yes.";
    const Json result = ask(questions.emplace_back(3, letter));
    BOOST_TEST(result.at("text").string() == "Yes.");
    BOOST_TEST(prompt_of(result).starts_with("system:Be brief.user:"));
    BOOST_TEST(prompt_of(result).ends_with(last + "user:" + questions.back() + "assistant:"));
    notices += shown.find("the context of 200 tokens is full") != std::string::npos ? 1 : 0;
    BOOST_TEST((prompt_of(result).find("user:aaa") != std::string::npos) == (notices == 0));
  }
  // Not at every turn, as each costs the cache.
  BOOST_TEST((notices > 1 && notices < 8), notices);
  BOOST_TEST(said_by("user") == questions);
}

BOOST_AUTO_TEST_CASE(an_answer_that_meets_its_end_goes_on_without_them) {
  const std::string answer =
      "<think>One, two, three, four, five, six, seven.</think>That makes 7: 🙂🙂🙂🙂🙂.";
  script(answer);
  start({"--json"});
  const int64_t size = std::ssize(ask("one").at("tokens").items());
  const int64_t second = std::ssize(ask("two").at("prompt_tokens").items());
  const Words expected = said_by("assistant");
  for (const int64_t room : {int64_t{1}, size / 3, size - 4}) {
    start({"--json", "--logprobs", fmt::format("--context={}", second + room)});
    ask("one");
    const Json result = ask("two");
    BOOST_TEST(contains(shown, "no longer sees the oldest turn]"));
    BOOST_TEST(result.at("finish_reason").string() == "stop");
    BOOST_TEST(std::ssize(result.at("logprobs").items()) == size);
    BOOST_TEST(said_by("assistant") == expected);
  }
}

BOOST_AUTO_TEST_CASE(such_an_answer_is_shown_once_even_if_a_marker_or_a_character_is_cut) {
  script("<think>Hm.</think>🙂🙂!");
  start({"--json"});
  const int64_t size = std::ssize(ask("one").at("tokens").items());
  const int64_t second = std::ssize(ask("two").at("prompt_tokens").items());
  const std::string answer = "<think>\nHm.\n</think>\n\n🙂🙂!\n";
  for (int64_t room = 2; room < size; room += 3) {
    start({fmt::format("--context={}", second + room)}, R"(exec "$@" > ~/answers)");
    enter("one");
    BOOST_TEST(contains(enter("two"), "is full"));
    BOOST_TEST(content_of(work.path() / "answers") == answer + answer);
  }
}

BOOST_AUTO_TEST_CASE(a_turn_that_is_too_long_alone_is_refused_and_costs_no_other) {
  set_window(100);
  start({"--json", "-n2"});
  ask("one");
  BOOST_TEST(contains(enter(std::string(100, 'q')), "but the context holds 100"));
  BOOST_TEST(contains(prompt_of(ask("two")), "user:one"));
  BOOST_TEST((said_by("user") == Words{"one", "two"}));
}

BOOST_AUTO_TEST_CASE(an_answer_that_fills_it_alone_ends_there_and_the_chat_goes_on) {
  set_window(100);
  start();
  BOOST_TEST(contains(enter("one"), "stopped at the end of the context"));
  BOOST_TEST(contains(enter("two"), "no longer sees the oldest turn]"));
  BOOST_TEST((said_by("user") == Words{"one", "two"}));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
