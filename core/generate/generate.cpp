#include "generate/generate.hpp"

#include <algorithm>
#include <chrono>

#include "support/progress.hpp"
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
    fail("the prompt has {} tokens, but the context holds {} (--context can be up to {})", prompt.size(),
         sequence.context(), context_for(sequence.session().graph(), 0));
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
              const GenerateOptions& options, std::vector<TokenId>& tokens, const auto& emit) {
  const int64_t room = sequence.context() - std::ssize(sequence.history());
  while (true) {
    if (logits.empty() || is_interrupted(options)) return Finish::interrupted;
    if (std::ssize(tokens) == options.max_tokens) return Finish::length;
    if (std::ssize(tokens) == room) return Finish::context;
    if (!tokens.empty()) logits = sequence.step(std::span(tokens).last(1));
    const TokenId token = tokens.emplace_back(sampler.sample(logits, sequence.history()));
    if (std::ranges::count(options.stop_ids, token) != 0) return Finish::stop;
    emit(token);
  }
}

}  // namespace

std::string_view name_of(Finish finish) {
  constexpr std::array<std::string_view, 4> names{"stop", "length", "context", "interrupted"};
  return names.at(static_cast<size_t>(finish));
}

Generation generate(Sequence& sequence, std::span<const TokenId> prompt, Sampler& sampler,
                    const GenerateOptions& options) {
  check_prompt(sequence, prompt);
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
  result.finish = decode(sequence, logits, sampler, options, result.tokens, [&](TokenId token) {
    if (stream) append(stream->push(token));
  });
  result.decode_seconds = seconds_since(start);
  if (stream) append(stream->finish());
  return result;
}

}  // namespace ck
