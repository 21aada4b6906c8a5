#pragma once

#include <array>
#include <string>

#include "generate/ngram_drafter.hpp"
#include "generate/request_json.hpp"
#include "helpers/chat_families.hpp"
#include "helpers/testing.hpp"
#include "support/split_mix.hpp"

namespace ck::test {

/// Answers requests with made-up logits.
class ScriptedModel {
 public:
  explicit ScriptedModel(ChatFamily of, std::string_view generation_config = "{}")
      : family(std::move(of)),
        language(language_of(family, fixture("tokenizers/llama3/tokenizer.json"),
                             folder_.write("generation_config.json", generation_config).parent_path())) {}
  explicit ScriptedModel(std::string_view name) : ScriptedModel(chat_family(name)) {}

  /// A question, and `keys` as further members of the request.
  static std::string ask(std::string_view keys = "") {
    return fmt::format(R"({{"messages": [{{"role": "user", "content": "Hi"}}]{}{}}})",
                       keys.empty() ? "" : ", ", keys);
  }
  static std::string ask_with_tools(std::string_view keys = "") {
    return ask(fmt::format(R"("tools": {}{}{})", weather_tools, keys.empty() ? "" : ", ", keys));
  }

  PreparedRequest read(std::string_view request) const {
    return read_request(Json::parse(request, "request"), language, {.seed = 1});
  }
  std::vector<TokenId> encode(std::string_view text) const {
    return language.tokenizer()->encode(text, {.add_special_tokens = false});
  }
  std::string thought(std::string_view text) const {
    return family.after_thought.empty() ? ""
                                        : family.before_thought + std::string(text) + family.after_thought;
  }

  /// The model favours the tokens of `script` and then the end of its turn, for as long as it gets them.
  /// After that, all is noise.
  Generation answer(const PreparedRequest& request, std::vector<TokenId> script, uint64_t noise = 0) const {
    const auto& [prompt, settings] = request;
    Request running(
        language, prompt, settings,
        {std::ssize(prompt.tokens) + 1500, std::make_unique<NgramDrafter>(), [] { return DraftBudget(1); }},
        {});
    script.push_back(language.tokenizer()->find("<|eot_id|>").value());
    std::vector<float> logits(family_vocab);
    std::span<const TokenId> rest = script;
    std::array<TokenId, 7> room{};
    std::span<const TokenId> drafted;
    for (uint64_t position = 0;; ++position) {
      for (size_t id = 0; id < logits.size(); ++id)
        logits[id] = static_cast<float>(split_mix(split_mix(noise, position), id) % 4096) / 1024;
      if (!rest.empty()) logits[rest.front()] = 50;
      const std::optional<TokenId> token = running.choose({}, logits);
      if (!token) break;
      rest = !rest.empty() && rest.front() == *token ? rest.subspan(1) : rest.first(0);
      drafted = !drafted.empty() && drafted.front() == *token
                    ? drafted.subspan(1)
                    : std::span(room).first(running.draft({}, room));
    }
    running.end({});
    if (running.result().error) std::rethrow_exception(running.result().error);
    return running.result();
  }
  Generation answer(std::string_view request, std::string_view script, uint64_t noise = 0) const {
    return answer(read(request), encode(script), noise);
  }

 private:
  TempDir folder_;

 public:
  ChatFamily family;
  Language language;
};

/// Names and arguments, whatever their white space.
inline std::string calls_of(const Reply& reply) {
  std::string text;
  for (const ToolCall& call : reply.calls)
    text += call.name + Json::parse(call.arguments, "arguments").dump();
  return text;
}

inline constexpr std::string_view weather_call = R"(weather{"city":"Zürich \"old\"","days":3})";

}  // namespace ck::test
