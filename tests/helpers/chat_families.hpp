// For each way to write calls and reasoning: a small template, the tokens that it needs, and a reply.
#pragma once

#include <algorithm>
#include <fstream>
#include <string>
#include <vector>

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include "language/language.hpp"
#include "support/json_parser.hpp"
#include "support/text_file.hpp"

namespace ck::test {

struct ChatFamily {
  std::string name;
  /// The name of its CallFormat.
  std::string format;
  std::vector<std::string> special_tokens, plain_tokens;
  std::string chat_template;
  /// As the model writes a call of `weather` for `Zürich "old"` and 3 days, and then, if it can, one of
  /// `now`.
  std::string calls;
  /// Empty if it does not reason.
  std::string before_thought = {}, after_thought = {};
};

inline constexpr std::string_view weather_tools = R"([
    {"type": "function", "function": {"name": "weather", "description": "Forecasts", "parameters": {
      "type": "object", "required": ["city", "days"], "additionalProperties": false, "properties": {
        "city": {"type": "string", "maxLength": 14}, "days": {"type": "integer", "minimum": 1, "maximum": 7},
        "metric": {"type": "boolean"}, "unit": {"enum": ["C", "F"]}}}}},
    {"type": "function", "function": {"name": "now"}}])";

/// `calls` writes those of the message `m`.
inline std::string template_with(std::string_view calls,
                                 std::string_view tools = "{% if tools %}{{ tools | tojson }}{% endif %}") {
  return std::string(tools) +
         "{% for m in messages %}<|begin_of_text|>{{ m.role }}\n{{ m.content }}{% if m.tool_calls %}" +
         std::string(calls) +
         "{% endif %}<|eot_id|>{% endfor %}{% if add_generation_prompt %}<|begin_of_text|>assistant\n{% "
         "endif %}";
}

inline std::string for_each_call(std::string_view call) {
  return "{% for c in m.tool_calls %}{% set f = c.function %}" + std::string(call) + "{% endfor %}";
}

inline std::vector<ChatFamily> json_families() {
  const std::string envelope = R"({"name": "{{ f.name }}", "arguments": {{ f.arguments | tojson }})";
  const std::string checked_id = "{% if c.id | length != 9 %}{{ raise_exception('a bad id') }}{% endif %}";
  const std::string arguments = R"({"city": "Zürich \"old\"", "days": 3})";
  const std::string first = R"({"name": "weather", "arguments": )" + arguments;
  const std::string second = R"({"name": "now", "arguments": {})";
  const std::string hermes =
      "<tool_call>\n" + first + "}\n</tool_call>\n<tool_call>\n" + second + "}\n</tool_call>";
  const std::string hermes_template =
      "{# </think> #}" + template_with(for_each_call("<tool_call>\n" + envelope + "}\n</tool_call>"));
  const std::vector<std::string> hermes_tokens{"<tool_call>", "</tool_call>", "<think>", "</think>"};
  const std::string list = "[" + first + "}, " + second + "}]";
  return {
      {"qwen3", "hermes", {}, hermes_tokens, hermes_template, hermes, "<think>\n", "\n</think>\n\n"},
      {"special_hermes", "hermes", hermes_tokens, {}, hermes_template, hermes, "<think>\n", "\n</think>\n\n"},
      {"smollm3",
       "hermes",
       {},
       {},
       template_with("", "{% if xml_tools %}{{ xml_tools }} go in <tool_call>.{% endif %}Use <think>."),
       hermes,
       "<think>\n",
       "\n</think>\n\n"},
      {"llama3",
       "llama3",
       {"<|python_tag|>"},
       {},
       template_with(for_each_call(R"({"name": "{{ f.name }}", "parameters": {{ f.arguments | tojson }}})")),
       R"(<|python_tag|>{"name": "weather", "parameters": )" + arguments + "}"},
      {"nemo",
       "mistral-list",
       {"[TOOL_CALLS]"},
       {},
       template_with(
           "[TOOL_CALLS][" +
           for_each_call(checked_id + envelope + R"(, "id": "{{ c.id }}"}{{ '' if loop.last else ', ' }})") +
           "]"),
       "[TOOL_CALLS][" + first + R"(, "id": "abcde1234"}, )" + second + "}]"},
      {"mistral_small",
       "mistral-ids",
       {"[TOOL_CALLS]", "[CALL_ID]", "[ARGS]"},
       {},
       template_with(for_each_call(
           checked_id + "[TOOL_CALLS]{{ f.name }}[CALL_ID]{{ c.id }}[ARGS]{{ f.arguments | tojson }}")),
       "[TOOL_CALLS]weather[CALL_ID]abcde1234[ARGS]" + arguments +
           "[TOOL_CALLS]now[CALL_ID]abcde1235[ARGS]{}"},
      {"ministral",
       "mistral",
       {"[TOOL_CALLS]", "[ARGS]", "[THINK]", "[/THINK]"},
       {},
       "{# [THINK] #}" +
           template_with(for_each_call("[TOOL_CALLS]{{ f.name }}[ARGS]{{ f.arguments | tojson }}")),
       "[TOOL_CALLS]weather[ARGS]" + arguments + "[TOOL_CALLS]now[ARGS]{}",
       "[THINK]",
       "[/THINK]"},
      {"granite3", "granite3", {"<|tool_call|>"}, {}, template_with(""), "<|tool_call|>" + list},
      {"phi4",
       "phi4",
       {},
       {"<|tool_call|>", "<|/tool_call|>"},
       template_with("", "{{ messages[0].tools }}"),
       "<|tool_call|>" + list + "<|/tool_call|>"},
      {"gpt_oss",
       "channels",
       {"<|start|>", "<|channel|>", "<|constrain|>", "<|message|>", "<|end|>", "<|call|>", "<|return|>"},
       {},
       "{{ tools | tojson }}{{ reasoning_effort }}{% for m in messages %}<|start|>{{ m.role }}{% if "
       "m.tool_calls %}" +
           for_each_call(" to=functions.{{ f.name }}<|channel|>commentary json<|message|>{{ f.arguments | "
                         "tojson }}<|call|>") +
           "{% else %}<|message|>{{ m.content }}<|end|>{% endif %}{% endfor %}<|start|>assistant{# "
           "<|eot_id|> #}",
       "<|channel|>commentary to=functions.weather <|constrain|>json<|message|>" + arguments,
       "<|channel|>analysis<|message|>",
       "<|end|><|start|>assistant"},
  };
}

inline std::vector<ChatFamily> chat_families() {
  const auto for_each_argument = [](const std::string& argument) {
    return "{% for key, value in f.arguments.items() %}" + argument + "{% endfor %}";
  };
  const std::string comma = "{{ '' if loop.last else ',' }}";
  const std::string python =
      R"(<|tool_call_start|>[weather(city="Zürich \"old\"", days=3), now()]<|tool_call_end|>)";
  const std::vector<std::string> python_tokens{"<|tool_call_start|>", "<|tool_call_end|>"};
  std::vector<ChatFamily> families = json_families();
  families.insert(
      families.end(),
      {
          {"qwen3_5",
           "qwen-xml",
           {},
           {"<tool_call>", "</tool_call>", "<think>", "</think>"},
           template_with(
               "<think>\n\n</think>\n\n" +
               for_each_call("<tool_call>\n<function={{ f.name }}>\n" +
                             for_each_argument("<parameter={{ key }}>\n{{ value }}\n</parameter>\n") +
                             "</function>\n</tool_call>")) +
               "{% if add_generation_prompt %}<think>\n{% if enable_thinking is false %}\n</think>\n\n{% "
               "endif %}{% endif %}",
           "<tool_call>\n<function=weather>\n<parameter=city>\nZürich "
           "\"old\"\n</parameter>\n<parameter=days>\n3\n</parameter>\n"
           "</function>\n</tool_call>\n<tool_call>\n<function=now>\n</function>\n</tool_call>",
           "",
           "\n</think>\n\n"},
          {"gemma4",
           "gemma4",
           {"<|tool_call>", "<tool_call|>", "<|\"|>", "<|channel>", "<channel|>"},
           {},
           "{# <channel|> #}" +
               template_with(for_each_call(
                   "<|tool_call>call:{{ f.name }}{{ '{' }}" +
                   for_each_argument(
                       R"({{ key }}:{% if value is string %}<|"|>{{ value }}<|"|>{% else %}{{ value }}{% endif %})" +
                       comma) +
                   "}<tool_call|>")),
           R"(<|tool_call>call:weather{city:<|"|>Zürich "old"<|"|>,days:3}<tool_call|><|tool_call>call:now{}<tool_call|>)",
           "<|channel>thought\n",
           "<channel|>"},
          {"lfm2", "lfm2", python_tokens, {}, template_with(""), python},
          {"lfm2_5",
           "lfm2",
           {},
           python_tokens,
           template_with("<|tool_call_start|>[" +
                         for_each_call("{{ f.name }}(" +
                                       for_each_argument("{{ key }}={{ value | pprint }}" + comma) + ")" +
                                       comma) +
                         "]<|tool_call_end|>"),
           python},
      });
  return families;
}

inline ChatFamily chat_family(std::string_view name) {
  const std::vector<ChatFamily> families = chat_families();
  return families.at(std::ranges::find(families, name, &ChatFamily::name) - families.begin());
}

/// More than the tokenizer of any of them has.
inline constexpr size_t family_vocab = 496;

/// Writes the family's files into `folder`, over the tokenizer.json `base`, which has 482 tokens.
inline Language language_of(const ChatFamily& family, const fs::path& base, const fs::path& folder) {
  boost::json::value tokenizer = parse_json(read_text(base, Json::max_file_bytes));
  boost::json::array& added = tokenizer.at("added_tokens").as_array();
  for (const std::vector<std::string>* tokens : {&family.special_tokens, &family.plain_tokens}) {
    for (const std::string& spelling : *tokens) {
      boost::json::object token = added.back().as_object();
      token["id"] = token["id"].as_int64() + 1;
      token["content"] = spelling;
      token["special"] = tokens == &family.special_tokens;
      added.emplace_back(std::move(token));
    }
  }
  std::ofstream(folder / "tokenizer.json") << boost::json::serialize(tokenizer);
  std::ofstream(folder / "chat_template.jinja") << family.chat_template;
  return {folder, true};
}

}  // namespace ck::test
