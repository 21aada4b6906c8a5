// OpenAI's /v1/completions.
#include <algorithm>
#include <optional>
#include <vector>

#include "http_api/choice_exchange.hpp"
#include "http_api/limits.hpp"
#include "http_api/token_texts.hpp"
#include "http_api/translation.hpp"
#include "support/utf8.hpp"

namespace ck::http_api {
namespace {

/// Counts the characters of a text that comes in pieces, which may end within one.
class CharacterCount {
 public:
  int64_t whole() const { return whole_; }

  void add(std::string_view bytes) {
    unfinished_ += bytes;
    std::string_view rest = unfinished_;
    for (; !rest.empty() && utf8::front(rest).state != utf8::Character::State::unfinished; ++whole_)
      rest.remove_prefix(utf8::front(rest).size);
    unfinished_.erase(0, unfinished_.size() - rest.size());
  }

 private:
  int64_t whole_ = 0;
  std::string unfinished_;
};

/// The four parallel lists.
struct LogprobLists {
  json::array tokens, numbers, best, offsets;

  /// The first token of a prompt has no score.
  void add(const TokenTexts& texts, TokenId token, const TokenScore* score, int64_t offset) {
    tokens.emplace_back(texts.name(token));
    offsets.emplace_back(offset);
    json::value& number = numbers.emplace_back(nullptr);
    json::value& top = best.emplace_back(nullptr);
    if (score == nullptr) return;
    number = finite_logprob(score->logprob);
    json::object& by_name = top.emplace_object();
    for (const ScoredToken& other : score->best)
      by_name.emplace(texts.name(other.token), finite_logprob(other.logprob));
    by_name.emplace(texts.name(token), number);
  }

  json::object release() {
    return {{"tokens", std::move(tokens)},
            {"token_logprobs", std::move(numbers)},
            {"top_logprobs", std::move(best)},
            {"text_offset", std::move(offsets)}};
  }
};

/// A prompt as `echo` repeats it.
struct ShownPrompt {
  std::string text;
  /// The tokens that the tokenizer has put before the text.
  size_t added = 0;
};

class CompletionExchange final : public ChoiceExchange {
 public:
  /// `texts` is needed for log-probabilities alone.
  CompletionExchange(Order batch, std::vector<ShownPrompt> prompts, std::optional<TokenTexts> texts,
                     bool echo)
      : ChoiceExchange(std::move(batch), {"cmpl-", "text_completion", "text_completion"}),
        prompts_(std::move(prompts)),
        texts_(std::move(texts)),
        echo_(echo),
        sent_(choices()) {}

 private:
  struct Sent {
    bool prompt = false;
    size_t text = 0, scores = 0;
    /// Offsets count from the start of the prompt, even if that is not echoed.
    CharacterCount characters;
  };

  json::object empty_choice(size_t index) const override {
    return {{"index", index}, {"text", ""}, {"logprobs", nullptr}, {"finish_reason", nullptr}};
  }

  void begin() override {}

  void advance(size_t index, const Generation& generation) override {
    // Until there is a token, the prompt may not have all its scores.
    if (!generation.ended && (!streams() || generation.tokens.empty())) return;
    Sent& sent = sent_[index];
    std::string text;
    LogprobLists lists;
    if (!std::exchange(sent.prompt, true)) {
      const ShownPrompt& prompt = prompts_[index / order().choices_per_prompt];
      sent.characters.add(prompt.text);
      if (echo_) text = prompt.text;
      if (generation.prompt_scores) add_prompt(lists, prompt, generation, sent.characters.whole());
    }
    text += take_new(generation.text, sent.text);
    for (; generation.scores && sent.scores < generation.scores->size(); ++sent.scores) {
      const TokenId token = generation.tokens[sent.scores];
      lists.add(*texts_, token, &(*generation.scores)[sent.scores], sent.characters.whole());
      if (!texts_->is_special(token)) sent.characters.add(texts_->bytes(token));
    }
    if (text.empty() && lists.tokens.empty() && !generation.ended) return;

    json::object choice = empty_choice(index);
    choice["text"] = text;
    if (generation.scores) choice["logprobs"] = lists.release();
    if (generation.ended) choice["finish_reason"] = finish_reason_of(generation);
    if (streams()) {
      send_choice(std::move(choice));
    } else {
      keep_choice(index, std::move(choice));
    }
  }

  void add_prompt(LogprobLists& lists, const ShownPrompt& prompt, const Generation& generation,
                  int64_t length) const {
    CharacterCount characters;
    std::string_view rest = prompt.text;
    for (size_t at = 0; at < generation.prompt.size(); ++at) {
      const TokenId token = generation.prompt[at];
      lists.add(*texts_, token, at == 0 ? nullptr : &generation.prompt_scores->at(at - 1),
                std::min(characters.whole(), length));
      if (at < prompt.added) continue;
      std::string bytes = texts_->bytes(token);
      // SentencePiece puts a space before a text.
      if (bytes.starts_with(' ') && !rest.starts_with(' ')) bytes.erase(0, 1);
      rest.remove_prefix(std::min(bytes.size(), rest.size()));
      characters.add(bytes);
    }
  }

  std::vector<ShownPrompt> prompts_;
  std::optional<TokenTexts> texts_;
  bool echo_;
  std::vector<Sent> sent_;
};

Prompt completion_prompt(const Json& item, const ServedModel& model) {
  return {item.is_string() ? model.language->encode(item.string()) : token_ids_of(item, model.vocab)};
}

ShownPrompt shown_prompt(const Json& item, const Prompt& prompt, const Language& language,
                         const TokenTexts& texts) {
  if (!item.is_string()) return {texts.decode(prompt.tokens)};
  return {std::string(item.string()), language.tokenizer()->prefix().size()};
}

void check_echoed_logprobs(const Order& order) {
  int64_t count = 0;
  for (const auto& [prompt, settings] : order.submissions) {
    if (settings.prompt_logprobs) count += std::ssize(prompt.tokens) * (settings.top_logprobs + 1);
  }
  if (count <= max_echoed_logprobs) return;
  throw Failure(
      400,
      fmt::format("this asks for {} log-probabilities, over the limit of {}", count, max_echoed_logprobs),
      "echo");
}

}  // namespace

Outcome completions(const Call& call) {
  Order order(call, /*takes_n=*/true);
  const ServedModel& model = *order.model;
  const std::vector<Json> items = batch_of(call.body.at("prompt"), max_choices);
  const bool echo = call.body.boolean_or("echo", false);

  // The prompts share their settings, so those are read once, with an empty one.
  Translation translation(call.body, {"prompt", "n", "best_of", "echo"});
  translation.set("prompt", json::array(), "prompt");
  PreparedRequest request = translation.read(model);
  request.settings.prompt_logprobs = echo && request.settings.logprobs;

  std::optional<TokenTexts> texts;
  if (echo || request.settings.logprobs) texts.emplace(model.language->tokenizer());
  std::vector<ShownPrompt> shown(items.size());
  for (size_t index = 0; index < items.size(); ++index) {
    request.prompt = completion_prompt(items[index], model);
    order.add(request, items.size() == 1 ? "prompt" : fmt::format("prompt[{}]", index));
    if (texts) shown[index] = shown_prompt(items[index], request.prompt, *model.language, *texts);
  }
  check_echoed_logprobs(order);
  return std::make_unique<CompletionExchange>(std::move(order), std::move(shown), std::move(texts), echo);
}

}  // namespace ck::http_api
