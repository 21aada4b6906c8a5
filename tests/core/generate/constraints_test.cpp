// What tool_choice, strict and response_format hold a model to.
#include <cmath>

#include <fmt/format.h>

#include "generate/reply_plan_json.hpp"
#include "scripted_model.hpp"
#include "support/json_error.hpp"

namespace ck::test {
namespace {

constexpr std::string_view named_weather =
    R"("tool_choice": {"type": "function", "function": {"name": "weather"}})";
constexpr std::string_view colour_format =
    R"("response_format": {"type": "json_schema", "json_schema": {"name": "c", "schema": {
    "type": "object", "properties": {"colour": {"enum": ["red", "green"]}}, "required": ["colour"], "additionalProperties": false}}})";

std::string with_colour_format(std::string_view keys) { return fmt::format("{}, {}", colour_format, keys); }

void check_colour(const Generation& reply) {
  const std::string value = Json::parse(reply.content, "the answer").dump();
  BOOST_TEST((value == R"({"colour":"red"})" || value == R"({"colour":"green"})"), value);
  BOOST_TEST(name_of(reply.finish) == "stop");
}

void check_weather(const Generation& reply) {
  BOOST_TEST_REQUIRE(reply.calls.size() == 1U);
  BOOST_TEST_INFO_SCOPE(reply.text);
  BOOST_TEST(reply.calls[0].name == "weather");
  const Json arguments = Json::parse(reply.calls[0].arguments, "the arguments");
  arguments.allow_only({"city", "days", "metric", "unit"});
  arguments.at("days").integer(1, 7);
  arguments.boolean_or("metric", true);
  BOOST_TEST(std::ranges::count_if(arguments.at("city").string(),
                                   [](char byte) { return (byte & 0xC0) != 0x80; }) <= 14);
  BOOST_TEST(contains("CF", arguments.string_or("unit", "C")));
  BOOST_TEST(name_of(reply.finish) == "tool_calls");
}

std::string ask_with_unique_items(std::string_view strict, std::string_view choice) {
  return ScriptedModel::ask(fmt::format(
      R"("tool_choice": "{}", "tools": [{{"type": "function", "function": {{"name": "f", "strict": {},
      "parameters": {{"properties": {{"x": {{"type": "array", "uniqueItems": true}}}}}}}}}}])",
      choice, strict));
}

}  // namespace

BOOST_AUTO_TEST_SUITE(constraints)

BOOST_AUTO_TEST_CASE(a_forced_call_fits_its_schema_and_ends_at_once) {
  for (const ChatFamily& family : chat_families()) {
    const ScriptedModel model(family);
    for (uint64_t noise = 0; noise < 4; ++noise) {
      BOOST_TEST_INFO_SCOPE(family.name << ' ' << noise);
      // After a thought, the model's next marker is the last that leaves it no room for another.
      const std::string start =
          model.thought("So") + (family.format == "channels" ? "<|channel|>commentary" : "No.");
      const Generation reply = model.answer(model.ask_with_tools(named_weather), start, noise);
      check_weather(reply);
      BOOST_TEST(reply.content == "");
      BOOST_TEST(reply.tokens.back() != model.encode("<|eot_id|>").at(0));
    }
  }
}

BOOST_AUTO_TEST_CASE(a_tag_of_a_forced_call_gets_a_type_under_which_it_is_valid) {
  const ScriptedModel model("qwen3_5");
  const auto called = [&](std::string_view schema, std::initializer_list<std::array<std::string, 2>> tags) {
    std::string script = "</think><tool_call>\n<function=f>\n";
    for (const auto& [name, text] : tags)
      script += fmt::format("<parameter={}>\n{}\n</parameter>\n", name, text);
    const std::string request = model.ask(fmt::format(
        R"("tool_choice": "required", "tools": [{{"function": {{"name": "f", "parameters": {}}}}}])",
        schema));
    return calls_of(model.answer(request, script + "</function>\n</tool_call>"));
  };
  const std::vector<std::array<std::string, 3>> cases{
      {R"({"type": ["string", "integer"], "maximum": 10})", "9", "9"},
      {R"({"type": ["string", "integer"], "maximum": 10})", "99", R"("99")"},
      {R"({"type": ["string", "integer"], "minimum": 10})", "1", R"("1")"},
      {R"({"type": ["string", "integer"], "enum": ["1", 2]})", "1", R"("1")"},
      {R"({"type": ["string", "array"], "items": {"type": "null"}})", "[1]", R"("[1]")"},
      {R"({"type": ["string", "array"]})", R"(["</parameter>", True])", R"(["</parameter>",true])"},
      {R"({"anyOf": [{"enum": ["a"]}, {"const": null}]})", "None", "null"},
      {R"({"allOf": [{"type": ["string", "number"]}, {"type": "string"}]})", "1.5", R"("1.5")"},
      {R"({"type": "number"})", "-1.5", "-1.5E0"},
      {R"({"type": "string", "pattern": "[^a]$"})", "\"\\/\t\x01\x7f\né", "\"\\\"\\\\/\\t\\u0001\x7f\\né\""},
      {"{}", R"("a")", R"("\"a\"")"},
      {"{}", "", R"("")"}};
  for (const auto& [schema, written, value] : cases) {
    BOOST_TEST(called(R"({"properties": {"a>b": )" + schema + "}}", {{"a>b", written}}) ==
               "f" + Json::parse(R"({"a>b":)" + value + "}", "expected").dump());
  }

  constexpr std::string_view either =
      R"({"anyOf": [{"properties": {"k": {"const": "n"}, "x": {"type": "integer"}}},
                                                    {"properties": {"k": {"const": "s"}, "x": {"type": "string"}}}]})";
  BOOST_TEST(called(either, {{"k", "n"}, {"x", "1"}}) == R"(f{"k":"n","x":1})");
  BOOST_TEST(called(either, {{"k", "s"}, {"x", "1"}}) == R"(f{"k":"s","x":"1"})");
  BOOST_TEST(fails_with("types cannot be told", [&] { called(either, {{"x", "1"}, {"k", "s"}}); }));
}

BOOST_AUTO_TEST_CASE(a_call_that_the_model_begins_by_itself_has_valid_json) {
  for (const ChatFamily& family : chat_families()) {
    const ScriptedModel model(family);
    const std::string begun = model.thought("So") + family.calls.substr(0, family.calls.find("Zü"));
    for (uint64_t noise = 0; noise < 3; ++noise) {
      BOOST_TEST_INFO_SCOPE(family.name << ' ' << noise);
      const Generation reply = model.answer(
          model.ask_with_tools(R"("parallel_tool_calls": false, "max_tokens": 300)"), begun, noise);
      BOOST_TEST_REQUIRE(reply.calls.size() == 1U);
      if (reply.finish == Finish::length) continue;
      BOOST_TEST(Json::parse(reply.calls[0].arguments, "the arguments").is_object());
    }
  }
}

BOOST_AUTO_TEST_CASE(tool_choice_none_and_one_call_at_most_are_enforced) {
  for (const ChatFamily& family : chat_families()) {
    BOOST_TEST_INFO_SCOPE(family.name);
    const ScriptedModel model(family);
    const std::string script = model.thought("So") + family.calls;
    const Generation none =
        model.answer(model.ask_with_tools(R"("tool_choice": "none", "max_tokens": 90)"), script);
    BOOST_TEST(none.calls.empty());
    BOOST_TEST(none.text.find("Zürich") == std::string::npos);
    const Generation one = model.answer(model.ask_with_tools(R"("parallel_tool_calls": false)"), script);
    BOOST_TEST(calls_of(one) == weather_call);
  }
}

BOOST_AUTO_TEST_CASE(a_format_without_a_tag_takes_many_tools) {
  std::string tools;
  for (int i = 0; i < 128; ++i)
    tools += fmt::format(R"({{"function": {{"name": "f{:x}"}}}}, )", split_mix(0, i) % 1'000'000'000);
  const ScriptedModel model("llama3");
  const std::string request = model.ask(R"("tools": [)" + tools + R"({"function": {"name": "weather"}}])");
  BOOST_TEST(calls_of(model.answer(request, model.family.calls)) == weather_call);
}

BOOST_AUTO_TEST_CASE(strict_holds_a_call_to_its_schema_and_refuses_what_it_cannot_enforce) {
  const ScriptedModel model("qwen3");
  const std::string wrong =
      "<tool_call>\n{\"name\": \"weather\", \"arguments\": {\"town\": 9}}\n</tool_call>";
  std::string request = model.ask_with_tools(R"("parallel_tool_calls": false)");
  BOOST_TEST(calls_of(model.answer(request, wrong)) == R"(weather{"town":9})");
  check_weather(model.answer(request.insert(request.find(R"("description")"), R"("strict": true, )"), wrong));

  const std::string call = "<tool_call>\n{\"name\": \"f\", \"arguments\": {\"x\": [1]}}\n</tool_call>";
  BOOST_TEST(calls_of(model.answer(ask_with_unique_items("false", "auto"), call)) == R"(f{"x":[1]})");
  BOOST_TEST(fails_with("uniqueItems", [&] { model.read(ask_with_unique_items("true", "auto")); }));
  BOOST_TEST(fails_with("uniqueItems", [&] { model.read(ask_with_unique_items("false", "required")); }));
}

BOOST_AUTO_TEST_CASE(a_schema_constrains_only_the_answer_after_the_reasoning) {
  for (const ChatFamily& family : chat_families()) {
    BOOST_TEST_INFO_SCOPE(family.name);
    const ScriptedModel model(family);
    const std::string start =
        model.thought("Not {JSON} at all") + (family.format == "channels" ? "<|channel|>final" : "");
    const Generation reply = model.answer(model.ask(colour_format), start + "It is red.");
    check_colour(reply);
    BOOST_TEST(reply.reasoning == (family.after_thought.empty() ? "" : "Not {JSON} at all"));
    BOOST_TEST((reply.content.starts_with('{') && reply.content.ends_with('}')));
  }
  const ScriptedModel plain("llama3");
  BOOST_TEST(plain.answer(plain.ask(colour_format), "<think>Free").reasoning == "");
  check_colour(plain.answer(fmt::format(R"({{"prompt": "It is", {}}})", colour_format), " red"));
}

BOOST_AUTO_TEST_CASE(reasoning_ends_at_its_budget_and_an_answer_follows) {
  const std::string thought =
      "One two three four five six seven eight nine ten eleven twelve thirteen fourteen";
  for (const ChatFamily& family : chat_families()) {
    if (family.after_thought.empty()) continue;
    BOOST_TEST_INFO_SCOPE(family.name);
    const ScriptedModel model(family);
    const auto within = [&](int64_t budget) {
      const std::string keys = fmt::format(R"("thinking_token_budget": {})", budget);
      return model.answer(model.ask(family.format == "channels" ? keys : with_colour_format(keys)),
                          model.thought(thought));
    };
    const Generation reply = within(12);
    BOOST_TEST(
        (!reply.reasoning.empty() && reply.reasoning.size() < 40 && thought.starts_with(reply.reasoning)),
        reply.reasoning);
    if (family.format != "channels") check_colour(reply);
    BOOST_TEST(within(1000).reasoning == thought);
  }
}

BOOST_AUTO_TEST_CASE(with_tools_and_a_schema_a_reply_is_calls_or_a_value) {
  for (const char* name : {"qwen3", "llama3", "gemma4"}) {
    const ScriptedModel model(name);
    const std::string request = model.ask_with_tools(colour_format);
    BOOST_TEST(
        calls_of(model.answer(request, model.thought("So") + model.family.calls)).starts_with(weather_call));
    check_colour(model.answer(request, model.thought("So") + R"({"colour": "blue"})"));
  }
  const ScriptedModel model("llama3");
  const std::string value = R"({"example": {"name": "now", "parameters": {}}})";
  BOOST_TEST(
      model.answer(model.ask_with_tools(R"("response_format": {"type": "json_object"})"), value).content ==
      value);
}

BOOST_AUTO_TEST_CASE(no_setting_or_rule_of_the_model_gets_round_a_schema) {
  const ScriptedModel model("llama3");
  for (const char* keys :
       {R"("logit_bias": {"481": 100, "32": 100, "90": -100})", R"("ignore_eos": true)",
        R"("stop": ["o", "}"])", R"("temperature": 50, "top_k": 3, "min_p": 0.1, "repetition_penalty": 3)"})
    check_colour(model.answer(model.ask(with_colour_format(keys)), "No"));
  for (const char* config : {R"({"min_new_tokens": 900, "eos_token_id": 481})",
                             R"({"suppress_tokens": [1, 90, 92], "remove_invalid_values": true})",
                             R"({"no_repeat_ngram_size": 1})", R"({"stop_strings": ["o"]})"}) {
    const ScriptedModel ruled(model.family, config);
    check_colour(ruled.answer(ruled.ask(colour_format), "No"));
  }
}

BOOST_AUTO_TEST_CASE(log_probabilities_under_a_mask_are_the_models_own) {
  const ScriptedModel model("llama3");
  const Generation reply =
      model.answer(model.ask(with_colour_format(R"("logprobs": true, "top_logprobs": 1)")), "No");
  BOOST_TEST(reply.scores->at(0).best.at(0).token == model.encode("No").at(0));
  // The script's logit is 50, and the others lie from 0 to 4.
  BOOST_TEST(std::abs(reply.scores->at(0).logprob + 48) <= 2);
}

BOOST_AUTO_TEST_CASE(a_refusal_comes_before_any_step_and_names_its_key) {
  const ScriptedModel model("qwen3");
  const std::vector<std::pair<std::string, std::string>> cases{
      {R"("response_format": {"type": "json_schema", "json_schema": {"schema": {"type": "colour"}}})",
       "response_format.json_schema.schema.type"},
      {R"("response_format": {"type": "xml"})", "response_format.type"},
      {R"("tool_choice": "required")", "tool_choice"},
      {R"("tool_choice": {"type": "function", "function": {"name": "f"}})", "tool_choice.function.name"},
      {R"("tools": [{"type": "web_search"}])", "tools[0].type"},
      {R"("tools": [{"function": {"name": "a\"b"}}])", "tools[0].function.name"},
      {R"("tools": [{"function": {"name": "a"}}, {"function": {"name": "a"}}])", "tools[1].function.name"},
      {R"("stop": [""])", "stop"},
      {R"("reasoning_effort": "some")", "reasoning_effort"},
      {R"("reasoning": {"effort": "low"})", "reasoning"},
      {R"("think": false)", "think"},
      {R"("thinking_budget_tokens": -2)", "thinking_budget_tokens"},
      {R"("repeat_last_n": 64)", "repeat_last_n"},
      {R"("verbosity": "low")", "verbosity"},
      {R"("verbosity": "medium", "thinking_budget_tokens": -1)", "no refusal"},
      {fmt::format(
           R"("tool_choice": {{"type": "allowed_tools", "allowed_tools": {{"mode": "auto", "tools": [{}]}}}})",
           fmt::join(std::vector(max_tools + 1, 0), ",")),
       "tool_choice.allowed_tools.tools"},
      {R"("prediction": {"content": 1})", "prediction.content"},
      {R"("chat_template_kwargs": {"messages": 1})", "chat_template_kwargs.messages"},
      {R"("continue_final_message": true)", "messages[0]"},
      {R"("add_generation_prompt": false)", "add_generation_prompt"}};
  for (const auto& [keys, place] : cases) {
    std::string found = "no refusal";
    try {
      model.read(model.ask(keys));
    } catch (const JsonError& error) {
      found = error.place;
    }
    BOOST_TEST(found == place);
  }
  const auto [prompt, settings] = model.read(model.ask());
  BOOST_CHECK_THROW(check_request(prompt, settings, {family_vocab, 4, 4}), PromptTooLong);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
