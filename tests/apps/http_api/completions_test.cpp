#include "scripted_server.hpp"

namespace ck::test {
namespace {

constexpr std::string_view completion_path = "/v1/completions";

}  // namespace

BOOST_FIXTURE_TEST_SUITE(completions, ScriptedServer)

BOOST_AUTO_TEST_CASE(a_prompt_is_text_or_ids_or_a_list_of_either) {
  BOOST_TEST(prompt(completion_path, R"({"prompt": "One"})") == "One");
  const auto ids = open(completion_path, R"({"prompt": [4, 5]})")->take_submissions();
  BOOST_TEST(ids.at(0).prompt.tokens == (std::vector{4, 5}));
  const auto lists = open(completion_path, R"({"prompt": [[4, 5], [6]]})")->take_submissions();
  BOOST_TEST(lists.at(1).prompt.tokens == std::vector{6});

  const json::value answer = whole(completion_path, R"({"prompt": ["A", "B"], "n": 2, "echo": true})", " x");
  BOOST_TEST(text_at(answer, "/object") == "text_completion");
  BOOST_TEST(at(answer, "/choices/1") ==
             R"({"index":1,"text":"A x","logprobs":null,"finish_reason":"stop"})");
  BOOST_TEST(text_at(answer, "/choices/2/text") == "B x");
  BOOST_TEST(at(answer, "/usage/prompt_tokens") == "2");
}

// lm-eval sums token_logprobs[context:-1], and compares each with the largest of its top_logprobs.
BOOST_AUTO_TEST_CASE(echo_scores_the_prompt_and_the_one_new_token_even_if_that_ends_the_text) {
  const json::value answer =
      whole(completion_path, R"({"prompt": [[9, 7, 8]], "echo": true, "logprobs": 1, "max_tokens": 1})", "");
  const json::value& logprobs = answer.at_pointer("/choices/0/logprobs");
  for (const std::string_view key : {"tokens", "token_logprobs", "top_logprobs", "text_offset"})
    BOOST_TEST(logprobs.at(key).as_array().size() == 4);
  BOOST_TEST(at(logprobs, "/token_logprobs/0") == "null");
  BOOST_TEST(at(logprobs, "/top_logprobs/0") == "null");
  const json::array& numbers = logprobs.at("token_logprobs").as_array();
  BOOST_TEST(numbers[1].as_double() - numbers[2].as_double() == 13, boost::test_tools::tolerance(1e-5));
  const json::object& best = logprobs.at_pointer("/top_logprobs/2").as_object();
  BOOST_TEST(best.size() == 2);
  BOOST_TEST(best.at(text_at(logprobs, "/tokens/1")).as_double() == numbers[1].as_double());
  BOOST_TEST(best.at(text_at(logprobs, "/tokens/2")).as_double() == numbers[2].as_double());
  BOOST_TEST(text_at(logprobs, "/tokens/3") == "<|im_end|>");
}

BOOST_AUTO_TEST_CASE(no_new_token_is_needed_to_score_a_prompt) {
  const json::value answer = whole(
      completion_path, R"({"prompt": "a<|im_start|>b", "echo": true, "logprobs": 0, "max_tokens": 0})", "x");
  BOOST_TEST(text_at(answer, "/choices/0/text") == "a<|im_start|>b");
  BOOST_TEST(at(answer, "/choices/0/logprobs/tokens") == R"(["a","<|im_start|>","b"])");
  BOOST_TEST(at(answer, "/choices/0/logprobs/text_offset") == "[0,1,13]");
  BOOST_TEST(text_at(answer, "/choices/0/finish_reason") == "length");
  BOOST_TEST(at(answer, "/usage/completion_tokens") == "0");
}

BOOST_AUTO_TEST_CASE(echo_alone_computes_no_scores) {
  BOOST_TEST(!settings(completion_path, R"({"prompt": "a", "echo": true})").prompt_logprobs);
}

BOOST_AUTO_TEST_CASE(offsets_count_characters_from_the_start_of_the_prompt) {
  const json::value answer = whole(completion_path, R"({"prompt": "ü\u0001", "logprobs": 0})", "\2\u0e01\3");
  BOOST_TEST(at(answer, "/choices/0/logprobs/tokens/1") == R"("bytes:\\xe0")");
  BOOST_TEST(at(answer, "/choices/0/logprobs/text_offset") == "[2,3,3,3,4,5]");
}

BOOST_AUTO_TEST_CASE(offsets_leave_out_the_start_token_and_the_space_that_sentencepiece_adds) {
  const Language language(fixture("tokenizers/llama2"), false);
  models.front() = {.name = "llama", .language = &language, .context = context, .vocab = 519};
  const auto exchange = open(completion_path, R"({"prompt": "the the", "echo": true, "logprobs": 0})");
  Generation generation;
  generation.prompt = exchange->take_submissions().front().prompt.tokens;
  generation.prompt_scores.emplace(generation.prompt.size() - 1);
  generation.scores.emplace();
  generation.ended = true;
  exchange->update(0, generation);
  const json::value answer = parsed(exchange->response().body);
  BOOST_TEST(at(answer, "/choices/0/logprobs/tokens") == R"(["<s>"," the"," the"])");
  BOOST_TEST(at(answer, "/choices/0/logprobs/text_offset") == "[0,0,3]");
}

BOOST_AUTO_TEST_CASE(a_stream_adds_up_to_the_whole_answer) {
  const std::string_view body = R"({"prompt": "Say é", "echo": true, "logprobs": 2, "stop": "END"})";
  const json::value answer = whole(completion_path, body, " 😀 so END no");
  BOOST_TEST(text_at(answer, "/choices/0/text") == "Say é 😀 so ");
  for (const size_t stride : {1, 3}) {
    std::vector<Event> events = stream(completion_path, body, " 😀 so END no", stride);
    BOOST_TEST(text_at(events.back().data, "") == "[DONE]");
    events.pop_back();
    std::string text;
    std::map<std::string, json::array> lists;
    for (const Event& event : events) {
      text += text_at(event.data, "/choices/0/text");
      BOOST_TEST(at(event.data, "/choices/0/finish_reason") ==
                 (&event == &events.back() ? R"("stop")" : "null"));
      for (const auto& list : event.data.at_pointer("/choices/0/logprobs").as_object()) {
        for (const json::value& item : list.value().as_array()) lists[list.key()].push_back(item);
      }
    }
    BOOST_TEST(text == text_at(answer, "/choices/0/text"));
    BOOST_TEST(lists.size() == 4);
    for (const auto& [key, list] : lists)
      BOOST_TEST(at(list, "") == at(answer, "/choices/0/logprobs/" + key));
  }
}

BOOST_AUTO_TEST_CASE(a_bad_prompt_is_refused_at_its_place) {
  BOOST_TEST(refusal(completion_path, R"({"prompt": []})") == "prompt: the list is empty");
  BOOST_TEST(refusal(completion_path, R"({"prompt": [[1], []]})") == "prompt[1]: the prompt is empty");
  BOOST_TEST(
      refusal(completion_path, R"({"prompt": [[1], [2, 484]]})").starts_with("prompt[1][1]: 484 is outside"));
  BOOST_TEST(refusal(completion_path, R"({"prompt": ["a", 1]})").starts_with("prompt[1]: expected"));
  BOOST_TEST(refusal(completion_path, R"({"prompt": 1})").starts_with("prompt: expected"));
  BOOST_TEST(refusal(completion_path, R"({"prompt": "a", "suffix": "b"})").starts_with("suffix: "));
}

BOOST_AUTO_TEST_CASE(choices_their_settings_and_echoed_logprobs_have_limits) {
  BOOST_TEST(open(completion_path, R"({"prompt": ["a", "b"], "n": 64})")->take_submissions().size() == 128);
  BOOST_TEST(
      contains(refusal(completion_path, R"({"prompt": ["a", "b"], "n": 65})"), "more than 128 answers"));
  const std::string stops = fmt::format(R"({{"prompt": "a", "n": 128, "stop": ["{}"]}})",
                                        fmt::join(std::vector(600, std::string(1000, 'a')), R"(", ")"));
  BOOST_TEST(contains(refusal(completion_path, stops), "too large for so many answers"));
  const std::string salted = fmt::format(R"({{"prompt": "a", "cache_salt": "{}"}})", std::string(1025, 'a'));
  BOOST_TEST(contains(refusal(completion_path, salted), "cache_salt: it is over the limit of 1024 bytes"));
  models.front().context = 1000;
  const std::string body = fmt::format(R"({{"prompt": [{}], "n": 128, "echo": true, "logprobs": 20}})",
                                       fmt::join(std::vector(900, 1), ","));
  BOOST_TEST(contains(refusal(completion_path, body), "over the limit of 2000000"));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
