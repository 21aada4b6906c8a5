// The input is a request as JSON. It is answered from made-up logits, with drafts.
#include <boost/json/value.hpp>

#include "fuzzer.hpp"
#include "generate/ngram_drafter.hpp"
#include "generate/request_json.hpp"
#include "inputs.hpp"
#include "support/json_format.hpp"
#include "support/split_mix.hpp"

namespace ck::fuzz {
namespace {

constexpr size_t vocab = 482;

Language chat_language() {
  const fs::path folder = empty_folder();
  fs::copy(fixture("tokenizers/llama3/tokenizer.json"), folder);
  write_file(
      folder / "tokenizer_config.json",
      R"({"chat_template": "{% for m in messages %}{{ m.role }}{{ m.content }}<|eot_id|>{% endfor %}"})");
  return {folder, true};
}

}  // namespace

std::vector<std::string> sources() { return {"core/generate/request_json.cpp"}; }

std::vector<std::string> seeds() {
  return {
      R"({"messages": [{"role": "user", "content": [{"type": "text", "text": "hi"}]}], "stop": ["é", "ab"],
              "max_tokens": 9, "logprobs": true, "top_logprobs": 2, "chat_template_kwargs": {"a": 1}, "n": 1})",
      R"({"prompt": "a b a b", "temperature": 0.7, "top_k": 5, "top_p": 0.9, "min_p": 0.1, "seed": -1,
              "presence_penalty": 1, "frequency_penalty": -1, "repetition_penalty": 1.1, "stop": "e"})",
      R"({"tokens": [1, 2, 1], "echo": true, "logprobs": 1, "logit_bias": {"2": 100}, "ignore_eos": true})"};
}

void run(std::string_view input) {
  static const Language language = chat_language();
  const Json json = Json::parse(input, "request");
  const RequestSettings settings = read_settings(json, {.seed = 1});
  const Prompt prompt = read_prompt(json, language);
  std::vector<TokenId> tokens = prompt.tokens;
  if (tokens.empty() || std::cmp_greater_equal(std::ranges::max(tokens), vocab)) return;

  Request request(language, prompt, settings,
                  {std::ssize(tokens) + 16, std::make_unique<NgramDrafter>(), [] { return DraftBudget(1); }},
                  {});
  std::vector<float> logits(vocab);
  for (size_t id = 0; id < vocab; ++id) logits[id] = static_cast<float>(split_mix(input.size(), id) % 64) / 8;
  request.take_prompt_logits(0, logits);
  while (const std::optional<TokenId> token = request.choose(tokens, logits)) {
    tokens.push_back(*token);
    std::array<TokenId, 7> room{};
    require(request.draft(tokens, room) <= room.size(), "a draft fits its room");
  }
  request.end({});
  const Json result = Json::parse(format_json(to_json(request.result())), "result");
  for (const std::string& stop : settings.stop)
    require(result.at("text").string().find(stop) == std::string_view::npos, "the text has no stop string");
}

}  // namespace ck::fuzz
