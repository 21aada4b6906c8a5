#include "generate/request.hpp"

#include <algorithm>
#include <array>
#include <iterator>

#include "support/error.hpp"

namespace ck {

std::string_view name_of(Finish finish) {
  constexpr std::array<std::string_view, 5> names{"stop", "length", "context", "interrupted", "tool_calls"};
  return names.at(static_cast<size_t>(finish));
}

Request::Request(const Language& language, Prompt prompt, const RequestSettings& settings,
                 Surroundings surroundings, RequestListener listener)
    : surroundings_(std::move(surroundings)),
      listener_(std::move(listener)),
      answer_{std::ssize(prompt.tokens), max_tokens_of(language.config(), settings, prompt)},
      top_logprobs_(settings.top_logprobs),
      max_seconds_(language.config().max_time),
      whole_(prompt.tokens),
      cutter_(settings.stop) {
  const SamplingOptions sampling = sampling_of(language.config(), settings);
  TokenRules rules = rules_of(language);
  if (prompt.is_chat) std::ranges::copy(language.turn_end_ids(), std::back_inserter(rules.eos_token_id));
  if (!settings.ignore_eos) stop_ids_ = rules.eos_token_id;
  rules.sequence_bias.insert(rules.sequence_bias.end(), settings.logit_bias.begin(),
                             settings.logit_bias.end());
  sampler_.emplace(sampling, std::move(rules));

  if (const Tokenizer* tokenizer = language.tokenizer()) {
    stream_ = prompt.is_chat ? ReplyStream(*tokenizer) : ReplyStream(*tokenizer, whole_);
    if (!language.config().stop_strings.empty())
      model_stops_.emplace(*tokenizer, language.config().stop_strings);
  } else if (!settings.stop.empty()) {
    fail("stop strings need a tokenizer: {}", language.tokenizer_problem());
  }
  result_.prompt = std::move(prompt.tokens);
  result_.seed = sampling.seed;
  if (settings.logprobs) result_.scores.emplace();
  if (settings.prompt_logprobs) result_.prompt_scores.emplace();
  for (const TokenId token : prompt.answer_so_far) take(token);
}

void Request::take_prompt_logits(int64_t position, std::span<const float> logits) {
  if (listener_.on_prompt_logits) listener_.on_prompt_logits(logits);
  if (result_.prompt_scores && position + 1 < answer_.prompt_size)
    result_.prompt_scores->push_back(score_token(logits, whole_[position + 1], top_logprobs_));
}

void Request::note_progress(int64_t tokens) {
  if (listener_.on_progress) listener_.on_progress(tokens);
}

std::optional<TokenId> Request::choose(std::span<const TokenId> /*tokens*/, std::span<const float> logits) {
  if (result_.tokens.empty()) result_.prefill_seconds = seconds();
  std::optional<Finish> finish = limit_reached();
  if (!finish) {
    const TokenId token = sampler_->sample(logits, whole_, answer_);
    if (result_.scores) result_.scores->push_back(score_token(logits, token, top_logprobs_));
    finish = take(token);
  }
  if (finish) {
    result_.finish = *finish;
    return std::nullopt;
  }
  if (surroundings_.drafter) surroundings_.drafter->follow(whole_);
  return whole_.back();
}

std::optional<Finish> Request::take(TokenId token) {
  result_.tokens.push_back(token);
  whole_.push_back(token);
  if (std::ranges::count(stop_ids_, token) != 0) return Finish::stop;
  if (stream_) {
    result_.text += cutter_.push(stream_->push(token));
    result_.content = result_.text;
    // The stream holds back a run of byte tokens, which is how some vocabularies spell a newline.
    if (cutter_.stopped() || cutter_.would_stop(ReplyStream(*stream_).finish())) return Finish::stop;
  }
  if (model_stops_ && model_stops_->completed_by_last(whole_)) return Finish::stop;
  if (max_seconds_ && seconds() > *max_seconds_) return Finish::length;
  return limit_reached();
}

std::optional<Finish> Request::limit_reached() const {
  if (std::ssize(result_.tokens) == answer_.max_tokens) return Finish::length;
  if (std::ssize(whole_) >= surroundings_.context) return Finish::context;
  return std::nullopt;
}

size_t Request::draft(std::span<const TokenId> /*tokens*/, std::span<TokenId> room) {
  // The step gives one token beyond its draft.
  const int64_t left =
      std::min(answer_.max_tokens - std::ssize(result_.tokens), surroundings_.context - std::ssize(whole_));
  if (!surroundings_.drafter || left <= 1 || result_.tokens.empty()) return 0;
  return surroundings_.drafter->draft(whole_, room.first(std::min(left - 1, std::ssize(room))),
                                      surroundings_.draft_budget());
}

void Request::end(const Ending& ending) {
  result_.ended = true;
  result_.error = ending.error;
  if (ending.reason == Reason::context) result_.finish = Finish::context;
  if (ending.reason == Reason::cancelled) result_.finish = Finish::interrupted;
  result_.cached = ending.cached;
  result_.drafted = ending.drafted;
  result_.accepted = ending.accepted;
  if (result_.tokens.empty()) {
    result_.prefill_seconds = seconds();
  } else {
    result_.decode_seconds = seconds() - result_.prefill_seconds;
  }
  sampler_.reset();
  surroundings_.drafter.reset();
  try {
    if (stream_) result_.text += cutter_.push(stream_->finish());
    result_.text += cutter_.finish();
    result_.content = result_.text;
  } catch (const std::bad_alloc&) {
    result_.error = std::current_exception();
  }
}

}  // namespace ck
