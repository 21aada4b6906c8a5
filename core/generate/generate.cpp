#include "generate/generate.hpp"

#include <algorithm>
#include <chrono>

#include "support/progress.hpp"
#include "text/stop_strings.hpp"
#include "text/text_stream.hpp"

namespace ck {
namespace {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

bool is_interrupted(const GenerateOptions& options) {
  return options.interrupt != nullptr && *options.interrupt;
}

void check_prompt(Sequence& sequence, std::span<const TokenId> prompt) {
  if (prompt.empty()) fail("the prompt is empty");
  if (std::ssize(prompt) > sequence.context()) {
    const int64_t most = context_for(sequence.session().graph(), 0);
    fail(std::ssize(prompt) <= most ? Remedy::lengthen_context : Remedy::none,
         "the prompt has {} tokens, but the context holds {}, of the model's {}", prompt.size(),
         sequence.context(), most);
  }
}

// Returns the last token's logits, or none if interrupted.
std::span<const float> prefill(Sequence& sequence, std::span<const TokenId> tokens,
                               const GenerateOptions& options) {
  if (is_interrupted(options)) return {};
  Progress progress("Reading the prompt", std::ssize(tokens), Progress::Unit::items);
  const auto after_step = [&](int64_t done, std::span<const float> rows) {
    if (done < std::ssize(tokens)) progress.update(done);
    if (options.on_prompt_logits) options.on_prompt_logits(rows);
    return !is_interrupted(options);
  };
  const std::span<const float> logits =
      sequence.feed(tokens, options.on_prompt_logits ? Logits::all : Logits::last, after_step);
  return logits.empty() ? logits : logits.last(sequence.vocab());
}

// A token is fed only once another is wanted after it.
Finish decode(Sequence& sequence, std::span<const float> logits, Sampler& sampler,
              const GenerateOptions& options, Generation& result, const auto& emit) {
  const Clock::time_point start = Clock::now();
  std::vector<TokenId>& tokens = result.tokens;
  std::vector<TokenId> whole(sequence.history().begin(), sequence.history().end());
  const AnswerBounds answer{.prompt_size = std::ssize(whole), .max_tokens = options.max_tokens};
  std::optional<StopStrings> stop_strings;
  if (!options.stop_strings.empty()) stop_strings.emplace(*options.tokenizer, options.stop_strings);
  while (true) {
    if (logits.empty() || is_interrupted(options)) return Finish::interrupted;
    if (std::ssize(tokens) == options.max_tokens) return Finish::length;
    if (std::ssize(whole) == sequence.context()) return Finish::context;
    if (!tokens.empty()) logits = sequence.step(std::span(tokens).last(1));
    const TokenId token = tokens.emplace_back(sampler.sample(logits, whole, answer));
    whole.push_back(token);
    if (std::ranges::count(options.stop_ids, token) != 0) return Finish::stop;
    emit(token);
    if (stop_strings && stop_strings->completed_by_last(whole)) return Finish::stop;
    if (options.max_seconds && result.prefill_seconds + seconds_since(start) > *options.max_seconds) {
      return Finish::length;
    }
  }
}

}  // namespace

SamplingOptions sampling_of(const GenerationConfig& config) {
  return {.temperature = config.do_sample ? config.temperature : 0,
          .top_k = config.top_k,
          .top_p = config.top_p,
          .min_p = config.min_p,
          .top_h = config.top_h,
          .typical_p = config.typical_p,
          .epsilon_cutoff = config.epsilon_cutoff,
          .eta_cutoff = config.eta_cutoff,
          .repetition_penalty = config.repetition_penalty,
          .penalty_last_n = config.penalty_last_n};
}

TokenRules rules_of(const Language& language) {
  TokenRules rules = language.config().rules;
  rules.eos_token_id = language.stop_ids();
  std::ranges::sort(rules.eos_token_id);
  rules.eos_token_id.erase(std::ranges::unique(rules.eos_token_id).begin(), rules.eos_token_id.end());
  return rules;
}

std::string_view name_of(Finish finish) {
  constexpr std::array<std::string_view, 4> names{"stop", "length", "context", "interrupted"};
  return names.at(static_cast<size_t>(finish));
}

Generation generate(Sequence& sequence, std::span<const TokenId> prompt, Sampler& sampler,
                    const GenerateOptions& options) {
  check_prompt(sequence, prompt);
  if (!options.stop_strings.empty() && options.tokenizer == nullptr) fail("stop_strings need a tokenizer");
  // The last token always runs, as its logits are needed.
  const auto cached =
      std::ranges::mismatch(prompt.first(prompt.size() - 1), sequence.history()).in1 - prompt.begin();
  sequence.rewind(options.on_prompt_logits ? 0 : cached);
  const std::span<const TokenId> fresh = prompt.subspan(sequence.history().size());
  sequence.load_weights();

  Generation result{.prefilled = std::ssize(fresh)};
  Clock::time_point start = Clock::now();
  const std::span<const float> logits = prefill(sequence, fresh, options);
  result.prefill_seconds = seconds_since(start);

  std::optional<TextStream> stream;
  if (options.tokenizer != nullptr) {
    stream.emplace(*options.tokenizer, options.continues_prompt ? prompt : std::span<const TokenId>());
  }
  const auto append = [&](const std::string& text) {
    result.text += text;
    if (options.on_text && !text.empty()) options.on_text(text);
  };
  start = Clock::now();
  result.finish = decode(sequence, logits, sampler, options, result, [&](TokenId token) {
    if (stream) append(stream->push(token));
  });
  result.decode_seconds = seconds_since(start);
  if (stream) append(stream->finish());
  return result;
}

}  // namespace ck
