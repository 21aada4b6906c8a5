// How a reply is parted into reasoning, content and calls.
#include <random>

#include <fmt/format.h>

#include "language/tool_support.hpp"
#include "scripted_model.hpp"
#include "support/utf8.hpp"

namespace ck::test {
namespace {

std::string parts_of(const Reply& reply) {
  std::string text = reply.text + '|' + reply.reasoning + '|' + reply.content;
  for (const ToolCall& call : reply.calls) text += '|' + call.id + '|' + call.name + '|' + call.arguments;
  return text;
}

bool grows_into(const Reply& before, const Reply& after) {
  for (size_t i = 0; i < before.calls.size(); ++i) {
    if (!after.calls.at(i).arguments.starts_with(before.calls[i].arguments)) return false;
  }
  return after.text.starts_with(before.text) && after.reasoning.starts_with(before.reasoning) &&
         after.content.starts_with(before.content);
}

/// Without a grammar, and in pieces of up to `longest` characters.
Reply parsed(const ScriptedModel& model, std::string_view request, std::string_view written,
             size_t longest = 1) {
  const auto [prompt, settings] = model.read(request);
  ReplyParser parser(*model.language.tokenizer(), {true, prompt.start, false, settings.plan});
  Markers markers = parser.markers();
  const std::string coded = markers.encode(written);
  std::mt19937 random(longest);
  Reply reply;
  for (std::string_view rest = coded; !rest.empty();) {
    size_t size = 0;
    for (size_t count = 1 + random() % longest; count > 0 && size < rest.size(); --count)
      size += utf8::front(rest.substr(size)).size;
    const Reply before = reply;
    parser.push(rest.substr(0, size), reply);
    BOOST_TEST_REQUIRE(grows_into(before, reply));
    rest.remove_prefix(size);
  }
  parser.finish(reply);
  return reply;
}

std::string ask_with_tool(std::string_view properties) {
  return ScriptedModel::ask(fmt::format(
      R"("tools": [{{"function": {{"name": "f", "parameters": {{"$defs": {{"s": {{"type": "string"}}}}, "properties": {}}}}}}}])",
      properties));
}

}  // namespace

BOOST_AUTO_TEST_SUITE(replies)

BOOST_AUTO_TEST_CASE(each_format_is_found_from_its_template_and_its_calls_are_read) {
  for (const ChatFamily& family : chat_families()) {
    BOOST_TEST_INFO_SCOPE(family.name);
    const ScriptedModel model(family);
    BOOST_TEST_REQUIRE(model.language.tool_support().problem == "");
    const CallFormat& format = *model.language.tool_support().format;
    BOOST_TEST(format.name == family.format);
    for (const char* choice : {R"("tool_choice": "auto")", R"("tool_choice": "required")"}) {
      const Generation reply =
          model.answer(model.ask_with_tools(choice), model.thought("Let me see.") + family.calls);
      BOOST_TEST(calls_of(reply) == std::string(weather_call) + (format.has_one_call ? "" : "now{}"));
      BOOST_TEST(reply.reasoning == (family.after_thought.empty() ? "" : "Let me see."));
      BOOST_TEST((reply.reasoning_tokens > 0) == !reply.reasoning.empty());
      BOOST_TEST(reply.content == "");
      BOOST_TEST(name_of(reply.finish) == "tool_calls");
      BOOST_TEST(reply.calls.at(0).id.size() == (format.has_short_ids ? 9U : 29U));
      BOOST_TEST((format.has_one_call || reply.calls.at(0).id != reply.calls.at(1).id));
    }
  }
}

BOOST_AUTO_TEST_CASE(the_parse_is_the_same_at_any_split) {
  for (const ChatFamily& family : chat_families()) {
    BOOST_TEST_INFO_SCOPE(family.name);
    const ScriptedModel model(family);
    const std::string aside = family.format == "channels"
                                  ? "<|channel|>commentary<|message|>A <tool {\"na<|end|><|start|>assistant"
                                  : "A <tool {\"na \n";
    const std::string written = model.thought(" Hm, </thin k>.\n") + aside + family.calls;
    const Reply whole = parsed(model, model.ask_with_tools(), written, 10'000);
    BOOST_TEST(whole.content == "A <tool {\"na");
    BOOST_TEST(calls_of(whole).starts_with(weather_call));
    for (const size_t longest : {1, 2, 3, 5, 11})
      BOOST_TEST(parts_of(parsed(model, model.ask_with_tools(), written, longest)) == parts_of(whole));
  }
}

BOOST_AUTO_TEST_CASE(a_call_that_is_cut_short_ends_for_length_and_streams_no_closing_tag) {
  for (const char* name : {"qwen3", "qwen3_5", "nemo", "gemma4", "lfm2"}) {
    BOOST_TEST_INFO_SCOPE(name);
    const ScriptedModel model(name);
    const std::vector<TokenId> script = model.encode(model.thought("So") + model.family.calls);
    PreparedRequest request = model.read(model.ask_with_tools());
    const Generation whole = model.answer(request, script);
    int begun = 0;
    for (int64_t count = std::ssize(script); count > 0; count -= 3) {
      request.settings.max_tokens = count;
      const Generation cut = model.answer(request, script);
      BOOST_TEST(name_of(cut.finish) == "length");
      if (cut.calls.empty()) continue;
      // The cut may fall within a character.
      BOOST_TEST(whole.calls[0].arguments.starts_with(
          utf8::replace_all(cut.calls[0].arguments, utf8::replacement_character, "")));
      begun += !cut.calls[0].arguments.empty() && cut.calls[0].arguments != whole.calls[0].arguments ? 1 : 0;
    }
    BOOST_TEST(begun > 3);
  }
}

BOOST_AUTO_TEST_CASE(a_call_that_is_cut_before_its_arguments_is_no_content) {
  const std::vector<std::array<std::string, 3>> cases{
      {"qwen3", "<tool_call>\n{\"name\": \"wea", ""},
      {"qwen3", "<tool_call>\n{\"name\": \"weather\", \"argum", "weather"},
      {"special_hermes", "<tool_call>\n{\"name\": \"now\"}\n", "now{}"},
      {"qwen3_5", "<tool_call>\n<function=wea", ""},
      {"llama3", R"({"name": "weather", "param)", "weather"},
      {"nemo", R"([TOOL_CALLS][{"name": "weather", )", "weather"},
      {"nemo", R"([TOOL_CALLS][{"name": "now", "arguments": {}}, {"name": "weather", )", "weather"},
      {"mistral_small", "[TOOL_CALLS]weather[CALL_ID]abc", "weather"},
      {"gemma4", "<|tool_call>call:wea", ""}};
  for (const auto& [name, written, calls] : cases) {
    BOOST_TEST_INFO_SCOPE(written);
    const ScriptedModel model(name);
    const std::vector<TokenId> script = model.encode(model.thought("Hm") + "So" + written);
    PreparedRequest request = model.read(model.ask_with_tools());
    request.settings.max_tokens = std::ssize(script);
    const Generation cut = model.answer(request, script);
    BOOST_TEST(name_of(cut.finish) == "length");
    BOOST_TEST(cut.content == "So");
    BOOST_TEST((cut.calls.empty() ? "" : cut.calls.back().name + cut.calls.back().arguments) == calls);
  }
}

BOOST_AUTO_TEST_CASE(a_call_without_arguments_has_an_empty_object) {
  const ScriptedModel model("qwen3");
  const Generation reply =
      model.answer(model.ask_with_tools(), "<tool_call>\n{\"name\": \"now\"}\n</tool_call>");
  BOOST_TEST(reply.calls.at(0).arguments == "{}");
}

BOOST_AUTO_TEST_CASE(a_call_that_begins_within_the_reasoning_is_a_call) {
  const ScriptedModel model("qwen3");
  for (const char* choice : {R"("tool_choice": "auto")", R"("tool_choice": "required")"}) {
    const Generation reply =
        model.answer(model.ask_with_tools(choice), "<think>\nI need it.\n" + model.family.calls);
    BOOST_TEST(reply.reasoning == "I need it.");
    BOOST_TEST(reply.calls.size() == 2U);
  }
  BOOST_TEST(
      model.answer(model.ask_with_tools(), "<think>So" + model.family.calls + "\n</think>\nDone").content ==
      "Done");
}

BOOST_AUTO_TEST_CASE(text_that_only_looks_like_a_call_stays_text) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"qwen3", " Put it in <tool_call> tags.\n"},
      {"qwen3", "<tool_call>\nnot JSON\n</tool_call>"},
      {"qwen3", "It ends in <tool_c"},
      {"qwen3", "A <think> later is text"},
      {"llama3", R"({"name": "wea)"},
      {"llama3", R"({"name": "Bob", "parameters": {}})"},
      {"llama3", R"({"name": "weatherman"})"}};
  for (const auto& [name, text] : cases) {
    const ScriptedModel model(name);
    const Generation reply = model.answer(model.ask_with_tools(), text);
    BOOST_TEST(reply.content == text);
    BOOST_TEST(name_of(reply.finish) == "stop");
  }
  const ScriptedModel granite("granite3");
  const std::string spelt = R"(<|tool_call|>[{"name": "now", "arguments": {}}])";
  const std::vector<TokenId> letters = granite.language.tokenizer()->encode(
      spelt, {.add_special_tokens = false, .literal = {{0, spelt.size()}}});
  BOOST_TEST(granite.answer(granite.read(granite.ask_with_tools()), letters).content == spelt);
}

BOOST_AUTO_TEST_CASE(without_tools_nothing_is_a_call) {
  for (const ChatFamily& family : chat_families()) {
    const ScriptedModel model(family);
    const Generation reply = model.answer(model.ask(), model.thought("So") + family.calls);
    BOOST_TEST(reply.calls.empty());
    BOOST_TEST(contains(reply.content, "weather"));
    BOOST_TEST(reply.text.ends_with(reply.content));
  }
}

BOOST_AUTO_TEST_CASE(the_prompt_may_open_the_reasoning_or_close_it) {
  const ScriptedModel model("qwen3_5");
  const Generation reply = model.answer(model.ask(), "Easy.\n</think>\n\nFour");
  BOOST_TEST(parts_of(reply) == "Easy.\n</think>\n\nFour|Easy.|Four");
  BOOST_TEST(reply.reasoning_tokens == std::ssize(model.encode("Easy.\n</think>")));
  BOOST_TEST(parts_of(model.answer(model.ask(), "Cut\n")) == "Cut\n|Cut\n|");
  BOOST_TEST(parts_of(model.answer(model.ask(R"("reasoning_effort": "none")"), "Four")) == "Four||Four");
}

BOOST_AUTO_TEST_CASE(the_schema_gives_a_tag_its_type) {
  const ScriptedModel model("qwen3_5");
  const std::vector<std::array<std::string, 3>> cases{
      {R"({"type": "string"})", "3", R"("3")"},
      {R"({"type": "string"})", "\n a\n</b> \n", R"("\n a\n</b> \n")"},
      {R"({"$ref": "#/$defs/s"})", "true", R"("true")"},
      {R"({"enum": ["1", "2"]})", "1", R"("1")"},
      {R"({"type": "integer"})", "-3", "-3"},
      {R"({"type": "integer"})", "three", R"("three")"},
      {R"({"type": "boolean"})", "True", "true"},
      {R"({"type": ["string", "integer"]})", "1.5", R"("1.5")"},
      {R"({"anyOf": [{"type": "string"}, {"type": "null"}]})", "None", "null"},
      {R"({"anyOf": [{"type": "string"}, {"type": "null"}]})", "[1]", R"("[1]")"},
      {R"({"type": "array"})", "['a', {'b': False}]", R"(["a",{"b":false}])"},
      {"{}", "", R"("")"},
      {"{}", "12 apples", R"("12 apples")"}};
  for (const auto& [schema, written, value] : cases) {
    const std::string call = "</think><tool_call>\n<function=f>\n<parameter=x>\n" + written +
                             "\n</parameter>\n</function>\n</tool_call>";
    BOOST_TEST(calls_of(model.answer(ask_with_tool(R"({"x": )" + schema + "}"), call)) ==
               R"(f{"x":)" + value + "}");
  }
}

// Followed to their ends, its references would take a billion steps.
BOOST_AUTO_TEST_CASE(the_search_for_a_type_ends_in_a_schema_that_refers_to_itself) {
  const std::vector<std::string_view> parts(30'000, R"({"additionalProperties": {"$ref": "#"}})");
  const Tool tool{"f", Json::parse(fmt::format(R"({{"anyOf": [{}]}})", fmt::join(parts, ",")), "schema")};
  std::string arguments;
  TagReader(tool, {}).read("<parameter=x>\n1\n</parameter></function>", arguments);
  BOOST_TEST(arguments == R"({"x": 1})");
}

BOOST_AUTO_TEST_CASE(a_token_before_a_call_does_not_make_it_a_value_of_the_schema) {
  const ScriptedModel model("llama3");
  const std::string request = model.ask_with_tools(R"("response_format": {"type": "json_object"})");
  for (const size_t longest : {1, 10'000})
    BOOST_TEST(calls_of(parsed(model, request, model.family.calls, longest)) == weather_call);
}

// The expected values are json.dumps() of what Python reads.
BOOST_AUTO_TEST_CASE(python_values_become_json) {
  const ScriptedModel model("lfm2");
  const std::string call = R"(<|tool_call_start|>[f(a='it\'s "x"', b=[True, None], c={"k": "\ud83d\ude00)"
                           R"x(,)"})]<|tool_call_end|>)x";
  BOOST_TEST(calls_of(model.answer(ask_with_tool("{}"), call)) ==
             R"x(f{"a":"it's \"x\"","b":[true,null],"c":{"k":"😀,)"}})x");
  BOOST_TEST(
      fails_with("malformed", [&] { parsed(model, ask_with_tool("{}"), "<|tool_call_start|>[f(a=01)]"); }));
}

BOOST_AUTO_TEST_CASE(a_stop_string_is_held_back_across_tokens_and_sent_if_it_does_not_come) {
  const ScriptedModel model("qwen3");
  const Generation stopped =
      model.answer(model.ask(R"("stop": ["never", "END IT"])"), "<think>END</think>a END I END IT b");
  BOOST_TEST(parts_of(stopped) == "<think>END</think>a END I |END|a END I ");
  BOOST_TEST(stopped.stop_string == "END IT");
  const Generation ended = model.answer(model.ask_with_tools(R"("stop": "END IT")"), "a END I");
  BOOST_TEST(parts_of(ended) == "a END I||a END I");
  BOOST_TEST(ended.stop_string == "");
}

BOOST_AUTO_TEST_CASE(a_stop_string_does_not_cut_a_call) {
  for (const char* name : {"qwen3", "granite3"}) {
    const ScriptedModel model(name);
    const Generation reply = model.answer(model.ask_with_tools(R"("stop": ["ü", "\"", "!"])"),
                                          "So" + model.family.calls + " ok! More");
    BOOST_TEST(calls_of(reply) == std::string(weather_call) + "now{}");
    BOOST_TEST(reply.content.ends_with(" ok"));
  }
  // This format has no tag, so the call begins with the tool's name.
  const ScriptedModel model("llama3");
  const Generation reply = model.answer(model.ask_with_tools(R"("stop": "parameters")"), model.family.calls);
  BOOST_TEST(calls_of(reply) == weather_call);
}

BOOST_AUTO_TEST_CASE(a_prediction_is_drafted_and_found_again_after_an_edit) {
  const ScriptedModel model("llama3");
  const std::string text =
      "Pack my box with five dozen liquor jugs, and then vex the quick brown fox by 1234567890.";
  const auto predicted = [&](std::string_view written) {
    const Generation reply = model.answer(
        model.ask(fmt::format(R"("prediction": {{"type": "content", "content": "{}"}})", text)), written);
    BOOST_TEST(reply.text == written);
    return std::pair(reply.accepted_prediction, reply.rejected_prediction);
  };
  const int64_t size = std::ssize(model.encode(text));
  BOOST_TEST(predicted(text).first > size / 2);
  BOOST_TEST(predicted(text).second == 0);
  const auto [accepted, rejected] =
      predicted("Pack my CRATE" + text.substr(11, 11) + "ten" + text.substr(27));
  BOOST_TEST(accepted > size / 2);
  BOOST_TEST(rejected > 0);
  BOOST_TEST(predicted("ZZZZ").first == 0);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
