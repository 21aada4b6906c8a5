#include "scripted_server.hpp"

namespace ck::test {
namespace {

constexpr std::string_view responses_path = "/v1/responses";
constexpr std::string_view hello_input = R"({"input": "Hi"})";
const std::string input_with_tools = with(hello_input, R"("tools": [{"type": "web_search"},
  {"type": "function", "name": "weather", "parameters": {"type": "object"}}, {"type": "function", "name": "clock"}])");

/// Their names without "response.", and a run of one name once.
std::string outline_of(const std::vector<Event>& events) {
  std::string outline;
  for (size_t index = 0; index < events.size(); ++index) {
    const auto& [name, data] = events[index];
    BOOST_TEST(name == text_at(data, "/type"));
    BOOST_TEST(at(data, "/sequence_number") == std::to_string(index));
    if (index == 0 || name != events[index - 1].name) outline += name.substr(name.find('.') + 1) + " ";
  }
  return outline;
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(responses, ScriptedServer)

BOOST_AUTO_TEST_CASE(a_whole_answer_has_items_and_repeats_the_settings) {
  const json::value answer =
      whole(responses_path, with(input_with_tools, R"("temperature": 0, "store": true)"), two_calls);
  BOOST_TEST(text_at(answer, "/status") == "completed");
  BOOST_TEST(at(answer, "/output/0/content") == R"([{"type":"reasoning_text","text":"Both."}])");
  BOOST_TEST(text_at(answer, "/output/1/content/0/text") == "I will look.");
  BOOST_TEST(text_at(answer, "/output/2/type") == "function_call");
  BOOST_TEST(text_at(answer, "/output/3/arguments") == "{}");
  BOOST_TEST(!text_at(answer, "/output/3/call_id").empty());
  BOOST_TEST(at(answer, "/usage/input_tokens_details/cached_tokens") == "3");
  BOOST_TEST(at(answer, "/usage/input_tokens") ==
             at(ask("/v1/responses/input_tokens", input_with_tools), "/input_tokens"));
  BOOST_TEST(at(answer, "/temperature") == "0");
  BOOST_TEST(at(answer, "/store") == "false");
}

BOOST_AUTO_TEST_CASE(a_stream_opens_and_closes_each_item_and_adds_up_to_it) {
  for (const size_t stride : {1, 4, 1000}) {
    const std::vector<Event> events = stream(responses_path, input_with_tools, two_calls, stride);
    const std::string call =
        "output_item.added function_call_arguments.delta function_call_arguments.done output_item.done ";
    BOOST_TEST(outline_of(events) ==
               fmt::format("created in_progress output_item.added content_part.added reasoning_text.delta "
                           "reasoning_text.done content_part.done output_item.done output_item.added "
                           "content_part.added output_text.delta output_text.done content_part.done "
                           "output_item.done {0}{0}completed ",
                           call));
    std::string text;
    for (const auto& [name, data] : events) {
      if (at(data, "/output_index") == "absent") continue;
      const json::value& item =
          events.back().data.at_pointer("/response/output/" + at(data, "/output_index"));
      BOOST_TEST(text_at(data, "/item_id") + text_at(data, "/item/id") == text_at(item, "/id"));
      text += text_at(data, "/delta");
      if (name != "response.output_item.done") continue;
      BOOST_TEST(at(data, "/item") == at(item, ""));
      BOOST_TEST(std::exchange(text, "") == text_at(item, "/content/0/text") + text_at(item, "/arguments"));
    }
  }
}

BOOST_AUTO_TEST_CASE(a_call_that_max_output_tokens_cuts_is_incomplete) {
  const size_t count = tokenizer().encode(two_calls.substr(0, two_calls.find("Köln"))).size();
  const Event last =
      stream(responses_path, with(input_with_tools, fmt::format(R"("max_output_tokens": {})", count)),
             two_calls)
          .back();
  BOOST_TEST(last.name == "response.incomplete");
  BOOST_TEST(text_at(last.data, "/response/incomplete_details/reason") == "max_output_tokens");
  BOOST_TEST(text_at(last.data, "/response/output/1/status") == "completed");
  BOOST_TEST(text_at(last.data, "/response/output/2/status") == "incomplete");
}

BOOST_AUTO_TEST_CASE(items_give_the_prompt_that_a_chat_gives) {
  const std::string_view items =
      R"({"instructions": "A", "include": ["reasoning.encrypted_content"], "store": false,
    "reasoning": {"effort": "high", "summary": "auto"}, "previous_response_id": null, "truncation": "auto", "input": [
      {"role": "developer", "content": "B"},
      {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Hi"}]},
      {"type": "reasoning", "id": "r", "summary": [], "content": [{"type": "reasoning_text", "text": "Hm."}]},
      {"type": "message", "id": "m", "role": "assistant", "content": [{"type": "output_text", "text": "So."}]},
      {"type": "function_call", "call_id": "a", "name": "f", "arguments": "{\"x\": 1}"},
      {"type": "function_call_output", "call_id": "a", "output": "2"}]})";
  const std::string_view chat =
      R"({"messages": [{"role": "system", "content": "A\n\nB"}, {"role": "user", "content": "Hi"},
      {"role": "assistant", "content": "So.", "reasoning_content": "Hm.", "tool_calls": [
        {"id": "a", "type": "function", "function": {"name": "f", "arguments": "{\"x\": 1}"}}]},
      {"role": "tool", "tool_call_id": "a", "content": "2"}]})";
  BOOST_TEST(prompt(responses_path, items) == prompt("/v1/chat/completions", chat));
}

BOOST_AUTO_TEST_CASE(hosted_tools_are_left_out_and_the_answer_shows_it) {
  BOOST_TEST(!contains(prompt(responses_path, input_with_tools), "web_search"));
  BOOST_TEST(text_at(whole(responses_path, input_with_tools, "Yes"), "/tools/0/name") == "weather");
}

BOOST_AUTO_TEST_CASE(a_function_keeps_its_namespace) {
  const std::string body =
      with(hello_input, R"("tools": [{"type": "namespace", "name": "time", "description": "",
    "tools": [{"type": "function", "name": "now"}]}])");
  const json::value answer =
      whole(responses_path, body, "<tool_call>\n{\"name\": \"time__now\", \"arguments\": {}}\n</tool_call>");
  BOOST_TEST(text_at(answer, "/output/0/namespace") == "time");
  BOOST_TEST(text_at(answer, "/output/0/name") == "now");
}

BOOST_AUTO_TEST_CASE(a_format_and_allowed_tools_are_enforced) {
  const std::string format = with(
      hello_input, R"("text": {"format": {"type": "json_schema", "name": "n", "schema": {"const": 7}}})");
  const json::value answer = whole(responses_path, format, std::string(99, 'x'));
  BOOST_TEST(at(parsed(text_at(answer, "/output/0/content/0/text")), "") == "7");
  const std::string allowed =
      with(input_with_tools, R"("parallel_tool_calls": false, "reasoning": {"effort": "none"},
    "tool_choice": {"type": "allowed_tools",
    "mode": "required", "tools": [{"type": "function", "name": "clock"}]})");
  const json::value called = whole(responses_path, allowed, std::string(300, 'x'));
  BOOST_TEST(text_at(called, "/output/0/name") == "clock", at(called, ""));
}

BOOST_AUTO_TEST_CASE(a_failure_ends_the_stream_as_a_failed_response) {
  const auto exchange = open(responses_path, with(hello_input, R"("stream": true)"));
  std::string bytes = exchange->keep_alive();
  bytes += exchange->fail(503, "stopping");
  const std::vector<Event> events = events_of(bytes);
  BOOST_TEST(outline_of(events) == "created in_progress error failed ");
  BOOST_TEST(text_at(events.back().data, "/response/error/message") == "stopping");
}

BOOST_AUTO_TEST_CASE(refusals_name_the_keys_that_the_client_sent) {
  for (const auto& [members, place] : std::initializer_list<std::pair<std::string_view, std::string_view>>{
           {R"("previous_response_id": "resp_1")", "previous_response_id"},
           {R"("conversation": "c")", "conversation"},
           {R"("background": true)", "background"},
           {R"("prompt": {"id": "p"})", "prompt"},
           {R"("input": [{"id": "msg_1"}])", "input[0]"},
           {R"("input": [])", "input"},
           {R"("input": [{"role": "user", "content": [{"type": "input_image"}]}])",
            "input[0].content[0].type"},
           {R"("include": ["message.output_text.logprobs"])", "include[0]"},
           {R"("max_output_tokens": -1)", "max_output_tokens"},
           {R"("reasoning": {"effort": 3})", "reasoning.effort"},
           {R"("tool_choice": {"type": "web_search"})", "tool_choice.type"},
           {R"("text": {"format": {"type": "xml"}})", "text.format.type"},
           {R"("tools": [{"type": "web_search"}, {"type": "function", "name": "f", "strict": true,
                 "parameters": {"type": "nothing"}}])",
            "tools[1].parameters.type"}}) {
    BOOST_TEST(text_at(ask(responses_path, with(hello_input, members), 400), "/error/param") == place);
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
