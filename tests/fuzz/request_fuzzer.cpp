// The input is a request as JSON. Its "model" is the number of a family. It is answered from made-up logits,
// with drafts.
#include <boost/json/value.hpp>

#include "families.hpp"
#include "fuzzer.hpp"
#include "generate/ngram_drafter.hpp"
#include "generate/request_json.hpp"
#include "support/json_format.hpp"
#include "support/split_mix.hpp"

namespace ck::fuzz {

std::vector<std::string> sources() {
  return {"core/generate/request_json.cpp", "core/generate/reply_plan_json.cpp",
          "core/language/chat_messages.cpp", "core/language/chat_prompt.cpp"};
}

std::vector<std::string> seeds() {
  std::vector<std::string> inputs{
      R"({"messages": [{"role": "user", "content": [{"type": "text", "text": "hi"}]}], "stop": ["é", "ab"],
              "max_tokens": 9, "logprobs": true, "top_logprobs": 2, "chat_template_kwargs": {"a": 1}, "n": 1})",
      R"({"prompt": "a b a b", "temperature": 0.7, "top_k": 5, "top_p": 0.9, "min_p": 0.1, "seed": -1,
              "presence_penalty": 1, "frequency_penalty": -1, "repetition_penalty": 1.1, "stop": "e"})",
      R"({"tokens": [1, 2, 1], "echo": true, "logprobs": 1, "logit_bias": {"2": 100}, "ignore_eos": true})",
      R"({"messages": [{"role": "developer", "content": "a"}, {"role": "assistant", "content": "<think>b"}], "cache_salt": "s",
              "continue_final_message": true, "reasoning_effort": "low", "prediction": {"type": "content", "content": "a b"}})",
      R"({"prompt": "a", "response_format": {"type": "json_schema", "json_schema": {"schema": {"enum": [1, "é"]}}}})"};
  for (size_t family = 0; family < test::chat_families().size(); ++family) {
    inputs.push_back(fmt::format(
        R"({{"model": {}, "tools": {}, "tool_choice": "{}", "parallel_tool_calls": false, "messages": [
        {{"role": "user", "content": "a"}},
        {{"role": "assistant", "reasoning_content": "b", "tool_calls": [{{"id": "c", "function": {{"name": "now", "arguments": "{{}}"}}}}]}},
        {{"role": "tool", "tool_call_id": "c", "content": "d"}}]}})",
        family, test::weather_tools, family % 3 == 0 ? "auto" : "required"));
  }
  return inputs;
}

void run(std::string_view input) {
  const Json json = Json::parse(input, "request");
  const Language& language =
      family_languages()[static_cast<size_t>(json.integer_or("model", 0)) % family_languages().size()];
  const auto [prompt, settings] = read_request(json, language, {.seed = 1});
  check_request(prompt, settings, {test::family_vocab, 100'000, 100'000});
  std::vector<TokenId> tokens = prompt.tokens;

  Request request(language, prompt, settings,
                  {std::ssize(tokens) + (settings.plan ? 96 : 16), std::make_unique<NgramDrafter>(),
                   [] { return DraftBudget(1); }},
                  {});
  std::vector<float> logits(test::family_vocab);
  for (size_t id = 0; id < logits.size(); ++id)
    logits[id] = static_cast<float>(split_mix(input.size(), id) % 64) / 8;
  request.take_prompt_logits(0, logits);
  while (const std::optional<TokenId> token = request.choose(tokens, logits)) {
    tokens.push_back(*token);
    std::array<TokenId, 7> room{};
    require(request.draft(tokens, room) <= room.size(), "a draft fits its room");
  }
  request.end({});
  const Json result = Json::parse(format_json(to_json(request.result())), "result");
  if (settings.plan) return;
  for (const std::string& stop : settings.stop)
    require(result.at("text").string().find(stop) == std::string_view::npos, "the text has no stop string");
}

}  // namespace ck::fuzz
