#include <map>
#include <set>

#include "scripted_server.hpp"

namespace ck::test {
namespace {

constexpr std::string_view chat_path = "/v1/chat/completions";
constexpr std::string_view hello_chat =
    R"({"model": "tiny", "messages": [{"role": "user", "content": "Hi"}]})";
const std::string chat_with_tools = with(hello_chat, R"("tools": [
  {"type": "function", "function": {"name": "weather", "parameters": {"type": "object"}}},
  {"type": "function", "function": {"name": "clock"}}])");

/// Joins repeated strings, as OpenAI's client does.
std::string joined(const std::vector<Event>& events, std::string_view pointer) {
  std::string text;
  for (const Event& event : events) text += text_at(event.data, pointer);
  return text;
}

/// Each call's type, name and arguments, by the index in its deltas.
std::map<std::string, std::string> joined_calls(const std::vector<Event>& events) {
  std::map<std::string, std::string> calls;
  for (const Event& event : events) {
    if (at(event.data, "/choices/0/delta/tool_calls") == "absent") continue;
    for (const json::value& call : event.data.at_pointer("/choices/0/delta/tool_calls").as_array()) {
      BOOST_TEST(calls.contains(at(call, "/index")) == text_at(call, "/id").empty());
      calls[at(call, "/index")] +=
          text_at(call, "/type") + text_at(call, "/function/name") + text_at(call, "/function/arguments");
    }
  }
  return calls;
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(chat, ScriptedServer)

BOOST_AUTO_TEST_CASE(a_whole_answer_has_its_message_and_its_usage) {
  const json::value answer = whole(chat_path, hello_chat, "Hello \"you\"\n");
  BOOST_TEST(text_at(answer, "/id").starts_with("chatcmpl-"));
  BOOST_TEST(text_at(answer, "/object") == "chat.completion");
  BOOST_TEST(text_at(answer, "/model") == "tiny");
  BOOST_TEST(at(answer, "/choices") ==
             R"([{"index":0,"message":{"role":"assistant","content":"Hello \"you\"\n","refusal":null},)"
             R"("logprobs":null,"finish_reason":"stop"}])");
  const size_t in = tokenizer().encode("<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n").size();
  const size_t out = tokenizer().encode("Hello \"you\"\n<|im_end|>").size();
  BOOST_TEST(at(answer, "/usage/prompt_tokens") == std::to_string(in));
  BOOST_TEST(at(answer, "/usage/completion_tokens") == std::to_string(out));
  BOOST_TEST(at(answer, "/usage/total_tokens") == std::to_string(in + out));
  BOOST_TEST(at(answer, "/usage/prompt_tokens_details/cached_tokens") == "3");
}

BOOST_AUTO_TEST_CASE(a_stream_has_one_id_the_role_first_and_one_finish_reason) {
  const std::vector<Event> events = stream(chat_path, hello_chat, "Grüße 😀");
  BOOST_TEST(text_at(events.front().data, "/choices/0/delta/role") == "assistant");
  BOOST_TEST(joined(events, "/choices/0/delta/role") == "assistant");
  BOOST_TEST(joined(events, "/choices/0/delta/content") == "Grüße 😀");
  BOOST_TEST(joined(events, "/choices/0/finish_reason") == "stop");
  BOOST_TEST(text_at(events.back().data, "") == "[DONE]");
  for (const Event& event : std::span(events).first(events.size() - 1)) {
    BOOST_TEST(text_at(event.data, "/id") == text_at(events.front().data, "/id"));
    BOOST_TEST(text_at(event.data, "/object") == "chat.completion.chunk");
    BOOST_TEST(at(event.data, "/usage") == "absent");
  }
}

BOOST_AUTO_TEST_CASE(usage_comes_in_a_last_chunk_without_choices) {
  const auto events =
      stream(chat_path, with(hello_chat, R"("stream_options": {"include_usage": true})"), "Yes");
  const json::value& last = events[events.size() - 2].data;
  BOOST_TEST(at(last, "/choices") == "[]");
  BOOST_TEST(at(last, "/usage") == at(whole(chat_path, hello_chat, "Yes"), "/usage"));
  BOOST_TEST(at(events.front().data, "/usage") == "null");
}

BOOST_AUTO_TEST_CASE(each_choice_has_its_own_seed_and_the_prompt_counts_once) {
  const std::string body = with(hello_chat, R"("n": 3, "seed": 5)");
  const auto submissions = open(chat_path, body)->take_submissions();
  std::set<uint64_t> seeds;
  for (const auto& submission : submissions) seeds.insert(submission.settings.seed.value());
  BOOST_TEST(seeds.size() == 3);
  BOOST_TEST(submissions.front().settings.seed.value() == 5);

  const json::value three = whole(chat_path, body, "Yes");
  const json::value one = whole(chat_path, hello_chat, "Yes");
  BOOST_TEST(at(three, "/choices/2/index") == "2");
  BOOST_TEST(at(three, "/usage/prompt_tokens") == at(one, "/usage/prompt_tokens"));
  BOOST_TEST(std::stoi(at(three, "/usage/completion_tokens")) ==
             3 * std::stoi(at(one, "/usage/completion_tokens")));

  const std::vector<Event> events = stream(chat_path, body, "Yes");
  for (size_t index = 0; index < 3; ++index)
    BOOST_TEST(at(events[index].data, "/choices/0/index") == std::to_string(index));
  BOOST_TEST(joined(events, "/choices/0/finish_reason") == "stopstopstop");
}

BOOST_AUTO_TEST_CASE(the_bytes_of_logprobs_make_up_the_content) {
  const std::string body = with(hello_chat, R"("logprobs": true, "top_logprobs": 2)");
  const json::value answer = whole(chat_path, body, "a 😀");
  const json::array& entries = answer.at_pointer("/choices/0/logprobs/content").as_array();
  std::string bytes;
  for (const json::value& entry : entries) {
    for (const json::value& byte : entry.at("bytes").as_array()) bytes += static_cast<char>(byte.as_int64());
    BOOST_TEST(entry.at("top_logprobs").as_array().size() == 2);
    BOOST_TEST(at(entry, "/top_logprobs/0/logprob") == at(entry, "/logprob"));
  }
  BOOST_TEST(bytes == "a 😀");
  BOOST_TEST(text_at(entries.back(), "/token").starts_with("bytes:\\x"));

  json::array streamed;
  for (const Event& event : stream(chat_path, body, "a 😀")) {
    if (at(event.data, "/choices/0/logprobs/content") == "absent") continue;
    for (const json::value& entry : event.data.at_pointer("/choices/0/logprobs/content").as_array())
      streamed.push_back(entry);
  }
  BOOST_TEST(at(streamed, "") == at(entries, ""));
}

BOOST_AUTO_TEST_CASE(calls_and_reasoning_add_up_to_the_same_at_any_split) {
  const json::value answer = whole(chat_path, chat_with_tools, two_calls);
  const json::value& message = answer.at_pointer("/choices/0/message");
  BOOST_TEST(text_at(message, "/reasoning_content") == "Both.");
  BOOST_TEST(text_at(message, "/content") == "I will look.");
  BOOST_TEST(at(parsed(text_at(message, "/tool_calls/0/function/arguments")), "") == R"({"city":"Köln"})");
  BOOST_TEST(at(message, "/tool_calls/1/function") == R"({"name":"clock","arguments":"{}"})");
  BOOST_TEST(text_at(message, "/tool_calls/0/id") != text_at(message, "/tool_calls/1/id"));
  BOOST_TEST(text_at(answer, "/choices/0/finish_reason") == "tool_calls");
  BOOST_TEST(at(answer, "/usage/completion_tokens_details/reasoning_tokens") != "0");
  for (const size_t stride : {1, 2, 3, 7, 40, 1000}) {
    const std::vector<Event> events = stream(chat_path, chat_with_tools, two_calls, stride);
    BOOST_TEST(joined(events, "/choices/0/delta/reasoning_content") == "Both.");
    BOOST_TEST(joined(events, "/choices/0/delta/content") == "I will look.");
    BOOST_TEST(joined(events, "/choices/0/finish_reason") == "tool_calls");
    const auto calls = joined_calls(events);
    BOOST_TEST(calls.size() == 2);
    BOOST_TEST(calls.at("0") == "functionweather" + text_at(message, "/tool_calls/0/function/arguments"));
    BOOST_TEST(calls.at("1") == "functionclock{}");
  }
}

BOOST_AUTO_TEST_CASE(content_is_null_only_beside_calls) {
  const std::string_view call = two_calls.substr(two_calls.rfind("<tool_call>"));
  BOOST_TEST(at(whole(chat_path, chat_with_tools, call), "/choices/0/message/content") == "null");
  BOOST_TEST(at(whole(chat_path, hello_chat, ""), "/choices/0/message/content") == R"("")");
  BOOST_TEST(at(stream(chat_path, hello_chat, "")[1].data, "/choices/0/delta/content") == R"("")");
}

BOOST_AUTO_TEST_CASE(a_call_that_max_tokens_cuts_finishes_with_length) {
  const size_t count = tokenizer().encode(two_calls.substr(0, two_calls.find("Köln"))).size();
  const std::string body = with(chat_with_tools, fmt::format(R"("max_completion_tokens": {})", count));
  const json::value answer = whole(chat_path, body, two_calls);
  BOOST_TEST(text_at(answer, "/choices/0/message/tool_calls/0/function/name") == "weather");
  BOOST_TEST(text_at(answer, "/choices/0/finish_reason") == "length");
  BOOST_TEST(joined(stream(chat_path, body, two_calls), "/choices/0/finish_reason") == "length");
}

BOOST_AUTO_TEST_CASE(a_full_context_finishes_with_length) {
  BOOST_TEST(text_at(whole(chat_path, hello_chat, std::string(context, '\1')), "/choices/0/finish_reason") ==
             "length");
}

BOOST_AUTO_TEST_CASE(messages_come_in_all_their_forms) {
  for (const std::string_view key : {"reasoning_content", "reasoning"}) {
    const std::string text = prompt(chat_path, fmt::format(R"({{"messages": [
      {{"role": "developer", "content": "Be brief."}},
      {{"role": "user", "content": [{{"type": "text", "text": "Hi"}}]}},
      {{"role": "assistant", "content": null, "refusal": null, "{}": "Hm.", "tool_calls": [
        {{"id": "a", "type": "function", "function": {{"name": "f", "arguments": "{{\"x\":1}}"}}}}]}},
      {{"role": "tool", "tool_call_id": "a", "content": "2"}}]}})",
                                                           key));
    BOOST_TEST(contains(text, "\nBe brief.<|im_end|>\n<|im_start|>user\nHi<|im_end|>"));
    BOOST_TEST(contains(text, "<think>Hm.</think><tool_call>\n{\"name\": \"f\", \"arguments\": {\"x\": 1}}"));
    BOOST_TEST(contains(text, "<|im_start|>tool\n2<|im_end|>"));
  }
}

BOOST_AUTO_TEST_CASE(a_prediction_is_passed_on_and_counted) {
  const auto exchange =
      open(chat_path, with(hello_chat, R"("prediction": {"type": "content", "content": "a b"})"));
  BOOST_TEST(tokenizer().decode(exchange->take_submissions().front().settings.prediction) == "a b");
  Generation generation;
  generation.ended = true;
  generation.accepted_prediction = 4;
  generation.rejected_prediction = 2;
  exchange->update(0, generation);
  BOOST_TEST(at(parsed(exchange->response().body), "/usage/completion_tokens_details") ==
             R"({"reasoning_tokens":0,"accepted_prediction_tokens":4,"rejected_prediction_tokens":2})");
}

BOOST_AUTO_TEST_CASE(a_silent_stream_is_kept_alive_by_empty_deltas) {
  const auto exchange = open(chat_path, with(hello_chat, R"("stream": true)"));
  const std::vector<Event> first = events_of(exchange->keep_alive());
  BOOST_TEST(text_at(first.front().data, "/choices/0/delta/role") == "assistant");
  BOOST_TEST(at(events_of(exchange->keep_alive()).at(0).data, "/choices/0/delta") == "{}");
  BOOST_TEST(open(chat_path, hello_chat)->keep_alive().empty());
}

BOOST_AUTO_TEST_CASE(a_failure_within_a_stream_is_an_event) {
  Generation generation;
  generation.ended = true;
  generation.error = std::make_exception_ptr(Error("no memory"));
  const auto exchange = open(chat_path, with(hello_chat, R"("stream": true, "n": 2)"));
  const std::vector<Event> events = events_of(exchange->update(1, generation));
  BOOST_TEST(at(events[events.size() - 2].data, "") ==
             R"({"error":{"message":"no memory","type":"server_error","param":null,"code":null}})");
  BOOST_TEST(exchange->done());
  BOOST_TEST(exchange->response().status == 500);
  BOOST_TEST(exchange->update(0, generation).empty());
}

BOOST_AUTO_TEST_CASE(an_answer_that_was_stopped_does_not_pass_for_whole) {
  Generation generation;
  generation.ended = true;
  generation.finish = Finish::interrupted;
  const auto exchange = open(chat_path, hello_chat);
  exchange->update(0, generation);
  BOOST_TEST(exchange->response().status == 503);
}

BOOST_AUTO_TEST_CASE(harmless_parameters_and_nulls_pass) {
  const std::string body = with(hello_chat, R"("user": "u", "metadata": {"a": "b"}, "store": true, "n": null,
    "service_tier": "auto", "prompt_cache_key": "k", "stream": null, "stream_options": null, "stop": null,
    "tools": null, "audio": null, "best_of": 1, "echo": false, "modalities": ["text"], "max_tokens": null)");
  BOOST_TEST(prompt(chat_path, body) == prompt(chat_path, hello_chat));
}

BOOST_AUTO_TEST_CASE(what_is_wrong_or_not_implemented_is_refused_by_name) {
  for (const std::string_view member :
       {R"("n": 0)", R"("n": 129)", R"("n": "2")", R"("best_of": 2)", R"("echo": true)", R"("stream": "yes")",
        R"("stream_options": 1)", R"("modalities": ["audio"])", R"("guided_regex": "a")",
        R"("temperature": -1)", R"("moderation": {"model": "m"})", R"("stop": "")"}) {
    const json::value answer = ask(chat_path, with(hello_chat, member), 400);
    BOOST_TEST(text_at(answer, "/error/param") == member.substr(1, member.find('"', 1) - 1));
    BOOST_TEST(text_at(answer, "/error/type") == "invalid_request_error");
  }
  BOOST_TEST(contains(refusal(chat_path, with(hello_chat, R"("logit_bias": {"484": 1})")), "logit_bias"));
  BOOST_TEST(refusal(chat_path, R"({"prompt": "Hi"})") == R"("messages" is missing)");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
