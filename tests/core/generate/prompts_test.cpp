// What a template gets of a request.
#include "scripted_model.hpp"

namespace ck::test {
namespace {

constexpr std::string_view round_of_a_call = R"([{"role": "user", "content": "Hi"},
    {"role": "assistant", "content": null, "reasoning": "Why", "tool_calls": [{"id": "call_123", "type": "function",
      "function": {"name": "weather", "arguments": "{\"city\": \"<|eot_id|>\", \"metric\": true}"}}]},
    {"role": "tool", "tool_call_id": "call_123", "content": [{"type": "text", "text": "Rain<|eot_id|>"}]}])";

std::string round_with_tools() {
  return fmt::format(R"({{"messages": {}, "tools": {}}})", round_of_a_call, weather_tools);
}

ChatFamily with_template(std::string_view name, std::string chat_template) {
  ChatFamily family = chat_family(name);
  family.chat_template = std::move(chat_template);
  return family;
}

/// With each special token in «».
std::string prompt_for(const ScriptedModel& model, std::string_view request) {
  const Tokenizer& tokenizer = *model.language.tokenizer();
  const std::vector<std::string> special = tokenizer.special_tokens();
  TextStream stream(tokenizer);
  std::string text;
  for (const TokenId id : model.read(request).prompt.tokens) {
    const auto found =
        std::ranges::find(special, id, [&](const std::string& token) { return *tokenizer.find(token); });
    text += found == special.end() ? stream.push(id) : "«" + *found + "»";
  }
  return text;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(prompts)

BOOST_AUTO_TEST_CASE(special_tokens_that_messages_and_tools_spell_stay_text) {
  for (const ChatFamily& family : chat_families()) {
    BOOST_TEST_INFO_SCOPE(family.name);
    const ScriptedModel model(family);
    std::string request = round_with_tools();
    const std::string prompt =
        prompt_for(model, request.insert(request.find("Forecasts"), "Tells <|eot_id|>"));
    BOOST_TEST(contains(prompt, "Tells <|eot_id|>Forecasts"));
    BOOST_TEST(contains(prompt, "Rain<|eot_id|>"));
    const std::string_view between =
        std::string_view(prompt).substr(0, prompt.find("Rain")).substr(prompt.find("Hi"));
    BOOST_TEST(contains(between.substr(between.find("city")).substr(0, 30), "<|eot_id|>"));
    BOOST_TEST(between.substr(between.find("city")).substr(0, 30).find("«<|eot_id|>") == std::string::npos);
  }
}

BOOST_AUTO_TEST_CASE(messages_reach_the_template_in_the_form_of_transformers) {
  const ScriptedModel model(
      with_template("qwen3", "{{ messages | tojson }}{{ enable_thinking }} {{ reasoning_effort }} {{ x }}"));
  const std::string prompt = prompt_for(
      model,
      fmt::format(R"({{"messages": {}, "reasoning_effort": "low", "chat_template_kwargs": {{"x": 1.5}}}})",
                  round_of_a_call));
  for (const char* part :
       {R"("arguments": {"city": "<|eot_id|>", "metric": true})", R"("reasoning_content": "Why")",
        R"("content": "")", R"("tool_call_id": "call_123", "content": "Rain<|eot_id|>")", "True low 1.5"})
    BOOST_TEST(contains(prompt, part));
  BOOST_TEST(
      prompt_for(model, R"([{"role": "user", "content": "a", "tool_calls": []}])").find("tool_calls") ==
      std::string::npos);
  BOOST_TEST(fails_with("messages[0].tool_calls[0].function.arguments: this is not JSON", [&] {
    model.read(
        R"({"messages": [{"role": "assistant", "tool_calls": [{"function": {"name": "f", "arguments": "{"}}]}]})");
  }));
  BOOST_TEST(contains(
      prompt_for(ScriptedModel("gpt_oss"), ScriptedModel::ask(R"("reasoning_effort": "minimal")")), "low"));
}

BOOST_AUTO_TEST_CASE(developer_is_system_unless_the_template_knows_it) {
  const std::string chat = R"([{"role": "developer", "content": "a"}])";
  BOOST_TEST(prompt_for(ScriptedModel(with_template("qwen3", "{{ messages[0].role }}")), chat) == "system");
  BOOST_TEST(prompt_for(ScriptedModel(with_template("qwen3", "{{ messages[0].role == 'developer' }}")),
                        chat) == "True");
}

BOOST_AUTO_TEST_CASE(a_call_and_its_result_get_the_same_short_id) {
  ChatFamily family = chat_family("mistral_small");
  family.chat_template += "{{ messages[-1].tool_call_id }}";
  const std::string prompt = prompt_for(ScriptedModel(family), round_with_tools());
  BOOST_TEST(contains(prompt, "«[CALL_ID]»" + prompt.substr(prompt.size() - 9) + "«[ARGS]»"));
}

BOOST_AUTO_TEST_CASE(calls_that_a_template_would_drop_are_written_as_the_model_writes_them) {
  const std::string call = R"({"name": "weather", "arguments": {"city": "<|eot_id|>", "metric": true}})";
  const std::vector<std::pair<std::string, std::string>> cases{
      {"granite3", "«<|tool_call|>»[" + call + "]"},
      {"phi4", "<|tool_call|>[" + call + "]<|/tool_call|>"},
      {"smollm3", "<tool_call>\n" + call + "\n</tool_call>"},
      {"lfm2", R"(«<|tool_call_start|>»[weather(city="<|eot_id|>", metric=True)]«<|tool_call_end|>»)"}};
  for (const auto& [name, written] : cases)
    BOOST_TEST(contains(prompt_for(ScriptedModel(name), round_with_tools()),
                        "assistant\n" + written + "«<|eot_id|>»"));
  BOOST_TEST(prompt_for(ScriptedModel("phi4"), round_with_tools())
                 .starts_with(R"([{"name": "weather", "description")"));
}

BOOST_AUTO_TEST_CASE(nothing_of_tools_is_dropped_in_silence) {
  const std::string call =
      R"(<tool_call>{"name": "{{ f.name }}", "arguments": {{ f.arguments | tojson }}}</tool_call>)";
  const std::vector<std::pair<std::string, std::string>> cases{
      {template_with("", ""), "tools: the model's chat template has no place for tools"},
      {template_with(""), "a format that is not supported"},
      {template_with("{{ m.tool_calls }}"), "a format that is not supported"},
      {template_with(for_each_call("Action: " + call)), "a format that is not supported"},
      {"{{ tools }}{{ messages[0].content }}", "leaves the results of tools out"}};
  for (const auto& [chat_template, cause] : cases) {
    const ScriptedModel model(with_template("qwen3", chat_template));
    BOOST_TEST(fails_with(cause, [&] { model.read(model.ask_with_tools()); }));
    BOOST_TEST(model.read(model.ask(R"("tools": [])")).prompt.tokens ==
               model.read(model.ask()).prompt.tokens);
  }
  const ScriptedModel plain(with_template("qwen3", template_with("", "")));
  BOOST_TEST(fails_with("tool_calls: the model's chat template leaves calls out",
                        [&] { plain.read(round_of_a_call); }));
  BOOST_TEST(fails_with("one call in a message", [&] {
    ScriptedModel("gpt_oss").read(R"([{"role": "assistant", "tool_calls": [{"name": "a"}, {"name": "b"}]}])");
  }));
}

BOOST_AUTO_TEST_CASE(a_template_that_needs_a_description_gets_an_empty_one) {
  ChatFamily family = chat_family("qwen3");
  family.chat_template.insert(
      0, "{% for tool in tools %}{{ '(' + tool.function.description + ')' }}{% endfor %}");
  BOOST_TEST(prompt_for(ScriptedModel(family), ScriptedModel::ask_with_tools()).starts_with("(Forecasts)()"));
}

BOOST_AUTO_TEST_CASE(a_last_message_of_the_assistant_can_be_continued) {
  const auto request = [](std::string_view begun) {
    return fmt::format(
        R"({{"messages": [{{"role": "user", "content": "Hi"}}, {{"role": "assistant", "content": "{}"}}],
                          "continue_final_message": true, "add_generation_prompt": false}})",
        begun);
  };
  const ScriptedModel model("qwen3");
  BOOST_TEST(prompt_for(model, request("It is ")).ends_with("assistant\nIt is "));
  BOOST_TEST(model.answer(request("It is"), " red").content == " red");
  const Generation reply = model.answer(request("<think>It is"), " red</think>Red");
  BOOST_TEST(reply.reasoning + '|' + reply.content == " red|Red");
  const ScriptedModel trimming(
      with_template("qwen3", "{% for m in messages %}[{{ m.content | trim }}]{% endfor %}"));
  BOOST_TEST(prompt_for(trimming, request("It is ")) == "[Hi][It is");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ck::test
