#include "scripted_server.hpp"

namespace ck::test {
namespace {

constexpr std::string_view messages_path = "/v1/messages?beta=true";
constexpr std::string_view hello_message =
    R"({"model": "claude", "max_tokens": 500, "messages": [{"role": "user", "content": "Hi"}]})";
const std::string message_with_tools =
    with(hello_message, R"("thinking": {"type": "enabled", "budget_tokens": 1024},
  "tools": [{"name": "weather", "input_schema": {"type": "object"}}, {"name": "clock", "input_schema": {}}])");

/// The blocks of a stream, each as its type and its deltas. Requires that one is open at a time.
std::vector<std::string> streamed_blocks(const std::vector<Event>& events) {
  std::vector<std::string> blocks;
  bool is_open = false;
  for (const auto& [name, data] : events) {
    BOOST_TEST(name == text_at(data, "/type"));
    BOOST_TEST(is_open == (name == "content_block_delta" || name == "content_block_stop"));
    if (!name.starts_with("content_block")) continue;
    if (name == "content_block_start") blocks.push_back(text_at(data, "/content_block/type") + ":");
    BOOST_TEST(at(data, "/index") == std::to_string(blocks.size() - 1));
    blocks.back() += text_at(data, "/delta/text") + text_at(data, "/delta/thinking") +
                     text_at(data, "/delta/partial_json");
    is_open = name != "content_block_stop";
  }
  return blocks;
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(messages, ScriptedServer)

BOOST_AUTO_TEST_CASE(a_whole_answer_has_blocks_and_input_counts_that_add_up) {
  const json::value answer = whole(messages_path, hello_message, "Hello");
  BOOST_TEST(at(answer, "/content") == R"([{"type":"text","text":"Hello"}])");
  BOOST_TEST(text_at(answer, "/stop_reason") == "end_turn");
  BOOST_TEST(at(answer, "/stop_sequence") == "null");
  BOOST_TEST(at(answer, "/usage/cache_read_input_tokens") == "3");
  BOOST_TEST(std::stoi(at(answer, "/usage/input_tokens")) + cached ==
             std::stoi(at(ask("/v1/messages/count_tokens", hello_message), "/input_tokens")));
}

BOOST_AUTO_TEST_CASE(thinking_text_and_calls_are_the_same_blocks_at_any_split) {
  const json::value answer = whole(messages_path, message_with_tools, two_calls);
  BOOST_TEST(at(answer, "/content/0") == R"({"type":"thinking","thinking":"Both.","signature":""})");
  BOOST_TEST(at(answer, "/content/2/input") == R"({"city":"Köln"})");
  BOOST_TEST(text_at(answer, "/content/3/name") == "clock");
  BOOST_TEST(text_at(answer, "/stop_reason") == "tool_use");
  const std::vector<std::string> expected{"thinking:Both.", "text:I will look.",
                                          R"(tool_use:{"city": "Köln"})", "tool_use:{}"};
  for (const size_t stride : {1, 2, 5, 30, 1000}) {
    const std::vector<Event> events = stream(messages_path, message_with_tools, two_calls, stride);
    BOOST_TEST(streamed_blocks(events) == expected, boost::test_tools::per_element());
    BOOST_TEST(events.front().name == "message_start");
    BOOST_TEST(events.back().name == "message_stop");
    BOOST_TEST(text_at(events[events.size() - 2].data, "/delta/stop_reason") == "tool_use");
    BOOST_TEST(at(events[events.size() - 2].data, "/usage") == at(answer, "/usage"));
  }
}

BOOST_AUTO_TEST_CASE(text_after_a_call_is_not_lost) {
  const std::string reply = std::string(two_calls) + "\nDone.";
  const std::vector<std::string> blocks = streamed_blocks(stream(messages_path, message_with_tools, reply));
  BOOST_TEST_REQUIRE(blocks.size() == 5);
  BOOST_TEST(blocks[1] + blocks[4].substr(5) ==
             "text:" + text_at(whole(messages_path, message_with_tools, reply), "/content/1/text"));
}

BOOST_AUTO_TEST_CASE(thinking_is_off_and_unseen_unless_it_is_asked_for) {
  BOOST_TEST(prompt(messages_path, hello_message).ends_with("assistant\n<think></think>"));
  BOOST_TEST(prompt(messages_path, message_with_tools).ends_with("assistant\n"));
  const std::string anyway = with(hello_message, R"("chat_template_kwargs": {"enable_thinking": true})");
  BOOST_TEST(at(whole(messages_path, anyway, "<think>Hm.</think>Yes"), "/content") ==
             R"([{"type":"text","text":"Yes"}])");
}

BOOST_AUTO_TEST_CASE(a_stop_sequence_is_named) {
  const json::value answer =
      whole(messages_path, with(hello_message, R"("stop_sequences": ["x", "END"])"), "a END");
  BOOST_TEST(text_at(answer, "/content/0/text") == "a ");
  BOOST_TEST(text_at(answer, "/stop_reason") == "stop_sequence");
  BOOST_TEST(text_at(answer, "/stop_sequence") == "END");
}

BOOST_AUTO_TEST_CASE(a_call_that_max_tokens_cuts_stops_for_that_reason) {
  const size_t count = tokenizer().encode(two_calls.substr(0, two_calls.find("Köln"))).size();
  const json::value answer =
      whole(messages_path, with(message_with_tools, fmt::format(R"("max_tokens": {})", count)), two_calls);
  BOOST_TEST(at(answer, "/content/2/input") == "{}");
  BOOST_TEST(text_at(answer, "/stop_reason") == "max_tokens");
}

BOOST_AUTO_TEST_CASE(a_changing_billing_line_does_not_change_the_prompt) {
  const std::string plain = prompt(messages_path, with(hello_message, R"("system": "Be brief.")"));
  BOOST_TEST(plain.starts_with("<|im_start|>system\nBe brief.<|im_end|>"));
  for (const std::string_view system :
       {R"([{"type": "text", "text": "x-anthropic-billing-header: cc_version=2.1; cch=1a2b3;"},
            {"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}])",
        R"("x-anthropic-billing-header: cch=ffff0;\n\nBe brief.")"}) {
    BOOST_TEST(prompt(messages_path, with(hello_message, fmt::format(R"("system": {})", system))) == plain);
  }
}

BOOST_AUTO_TEST_CASE(a_round_of_a_call_gives_the_prompt_that_a_chat_gives) {
  const std::string_view blocks = R"({"thinking": {"type": "adaptive"}, "output_config": {"effort": "max"},
    "tools": [{"name": "f", "description": "F.", "input_schema": {"type": "object"}, "cache_control": {}}],
    "messages": [{"role": "user", "content": [{"type": "text", "text": "A"}]},
      {"role": "user", "content": [{"type": "document", "title": "T", "source": {"type": "text", "data": "B"}}]},
      {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm.", "signature": ""},
        {"type": "text", "text": "So."}, {"type": "tool_use", "id": "a", "name": "f", "input": {"x": 1}},
        {"type": "tool_use", "id": "b", "name": "f", "input": {}}]},
      {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": [{"type": "text", "text": "2"}]},
        {"type": "tool_result", "tool_use_id": "b", "is_error": true, "content": "no x"}, {"type": "text", "text": "On."}]}]})";
  const std::string_view chat = R"({
    "tools": [{"type": "function", "function": {"name": "f", "description": "F.", "parameters": {"type": "object"}}}],
    "messages": [{"role": "user", "content": "A\n\nT\n\nB"},
      {"role": "assistant", "content": "So.", "reasoning_content": "Hm.", "tool_calls": [
        {"id": "a", "type": "function", "function": {"name": "f", "arguments": "{\"x\": 1}"}},
        {"id": "b", "type": "function", "function": {"name": "f", "arguments": "{}"}}]},
      {"role": "tool", "tool_call_id": "a", "content": "2"}, {"role": "tool", "tool_call_id": "b", "content": "Error: no x"},
      {"role": "user", "content": "On."}]})";
  BOOST_TEST(prompt(messages_path, blocks) == prompt("/v1/chat/completions", chat));
}

BOOST_AUTO_TEST_CASE(the_answer_goes_on_from_a_last_turn_of_the_assistant) {
  const std::string_view body =
      R"({"messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "It is"}]})";
  BOOST_TEST(prompt(messages_path, body).ends_with("assistant\nIt is"));
  BOOST_TEST(text_at(whole(messages_path, body, " late"), "/content/0/text") == " late");
}

BOOST_AUTO_TEST_CASE(a_format_and_a_chosen_tool_are_enforced) {
  const std::string format = with(hello_message, R"("output_config": {"format": {"type": "json_schema",
    "schema": {"const": 7}}})");
  BOOST_TEST(at(parsed(text_at(whole(messages_path, format, std::string(99, 'x')), "/content/0/text")), "") ==
             "7");
  const std::string chosen = with(hello_message, R"("tool_choice": {"type": "tool", "name": "f"}, "tools": [
    {"name": "g", "input_schema": {}}, {"name": "f", "input_schema": {"additionalProperties": false}}])");
  BOOST_TEST(text_at(whole(messages_path, chosen, std::string(500, 'x')), "/content/0/name") == "f");
}

BOOST_AUTO_TEST_CASE(errors_have_anthropics_shape) {
  BOOST_TEST(
      at(ask(messages_path, R"({"messages": []})", 400), "") ==
      R"({"type":"error","error":{"message":"messages: there is no message","type":"invalid_request_error"}})");
  BOOST_TEST(text_at(parsed(http_api::error_response(messages_path, 503, "busy").body), "/error/type") ==
             "overloaded_error");
  const auto exchange = open(messages_path, with(hello_message, R"("stream": true)"));
  BOOST_TEST(events_of(exchange->keep_alive()).back().name == "ping");
  const std::vector<Event> events = events_of(exchange->fail(500, "broken"));
  BOOST_TEST(events.at(0).name == "error");
  BOOST_TEST(text_at(events.at(0).data, "/error/type") == "api_error");
}

BOOST_AUTO_TEST_CASE(refusals_name_the_keys_that_the_client_sent) {
  for (const auto& [members, place] : std::initializer_list<std::pair<std::string_view, std::string_view>>{
           {R"("stop_sequences": ["a", 1])", "stop_sequences[1]: "},
           {R"("tools": [{"type": "web_search_20250305", "name": "web_search"}])", "tools[0].type: "},
           {R"("tools": [{"name": "f", "strict": true, "input_schema": {"type": "nothing"}}])",
            "tools[0].input_schema.type: "},
           {R"("tools": [{"name": "f", "input_schema": {}}], "tool_choice": {"type": "tool", "name": "g"})",
            "tool_choice.name: "},
           {R"("output_format": {"type": "json_schema", "schema": {"type": "nothing"}})",
            "output_format.schema.type: "},
           {R"("messages": [{"role": "user", "content": [{"type": "image"}]}])",
            "messages[0].content[0].type: "},
           {R"("mcp_servers": [{}])", "mcp_servers: "}}) {
    const std::string message = refusal(messages_path, with(hello_message, members));
    BOOST_TEST(message.starts_with(place), message);
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
