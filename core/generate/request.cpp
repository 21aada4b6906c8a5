#include "generate/request.hpp"

#include <algorithm>
#include <array>
#include <iterator>

#include "support/error.hpp"
#include "support/split_mix.hpp"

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
      cache_salt_(settings.cache_salt),
      whole_(prompt.tokens) {
  const SamplingOptions sampling = sampling_of(language.config(), settings);
  result_.seed = sampling.seed;
  TokenRules rules = rules_of(language);
  if (prompt.is_chat) std::ranges::copy(language.turn_end_ids(), std::back_inserter(rules.eos_token_id));
  if (!settings.ignore_eos) stop_ids_ = rules.eos_token_id;
  rules.sequence_bias.insert(rules.sequence_bias.end(), settings.logit_bias.begin(),
                             settings.logit_bias.end());
  if (settings.plan) {
    const grammar::MatchOptions options{rules.eos_token_id, prompt.is_chat && !prompt.continues};
    constraint_.emplace(grammar::Matcher(settings.plan->grammar, language.vocabulary(), options), rules,
                        !settings.ignore_eos);
  }
  sampler_.emplace(sampling, std::move(rules));
  // Without a drafter, speculation is off, or could change the answer.
  if (!settings.prediction.empty() && surroundings_.drafter) {
    const auto useful = std::min(std::ssize(settings.prediction), surroundings_.context);
    prediction_.emplace(std::vector(settings.prediction.begin(), settings.prediction.begin() + useful),
                        answer_.prompt_size);
  }
  start_reply(language, prompt, settings);
  result_.prompt = std::move(prompt.tokens);
  if (settings.logprobs) result_.scores.emplace();
  if (settings.prompt_logprobs) result_.prompt_scores.emplace();
  for (const TokenId token : prompt.answer_so_far) take(token);
}

void Request::start_reply(const Language& language, const Prompt& prompt, const RequestSettings& settings) {
  const Tokenizer* tokenizer = language.tokenizer();
  if (tokenizer == nullptr) {
    if (!settings.stop.empty()) fail("stop strings need a tokenizer: {}", language.tokenizer_problem());
    return;
  }
  ReplyOptions options{prompt.is_chat, prompt.start, !prompt.is_chat || prompt.continues, settings.plan,
                       result_.seed};
  // The calls of a chat's turns get different ids, even with one seed.
  for (size_t i = 0; settings.plan && i < whole_.size(); ++i)
    options.seed = split_mix(options.seed, whole_[i]);
  stream_.emplace(*tokenizer, options, whole_, settings.stop);
  if (settings.reasoning_budget) reasoning_budget_.emplace(*tokenizer, *settings.reasoning_budget);
  if (!language.config().stop_strings.empty() && !(settings.plan && settings.plan->is_forced()))
    model_stops_.emplace(*tokenizer, language.config().stop_strings);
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
  if (result_.prefill_seconds == 0) result_.prefill_seconds = seconds();
  std::optional<Finish> finish = limit_reached();
  if (!finish) {
    const TokenId token = next_token(logits);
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

TokenId Request::next_token(std::span<const float> logits) {
  if (constraint_) logits = constraint_->narrow(logits, whole_, answer_);
  const TokenId token = sampler_->sample(logits, whole_, answer_);
  if (!reasoning_budget_ || !stream_->is_reasoning()) return token;
  return reasoning_budget_->overrule(token, logits, result_.reasoning_tokens);
}

std::optional<Finish> Request::take(TokenId token) {
  result_.tokens.push_back(token);
  whole_.push_back(token);
  if (prediction_) prediction_->follow(whole_);
  if (std::ranges::count(stop_ids_, token) != 0) return Finish::stop;
  if (constraint_) constraint_->accept(token);
  const bool was_in_markup = stream_ && stream_->is_in_markup();
  if (stream_) stream_->push(token, result_);
  if ((stream_ && stream_->has_stopped()) || (constraint_ && constraint_->is_complete())) return Finish::stop;
  if (model_stops_ && !was_in_markup && !stream_->is_in_markup() && model_stops_->completed_by_last(whole_))
    return Finish::stop;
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
  room = room.first(std::min(left - 1, std::ssize(room)));
  const DraftBudget budget = surroundings_.draft_budget();
  const size_t predicted = prediction_ ? prediction_->draft(whole_, room, budget) : 0;
  return predicted > 0 ? predicted : surroundings_.drafter->draft(whole_, room, budget);
}

void Request::end(const Ending& ending) {
  result_.ended = true;
  result_.error = ending.error;
  if (ending.reason == Reason::context) result_.finish = Finish::context;
  if (ending.reason == Reason::cancelled) result_.finish = Finish::interrupted;
  result_.cached = ending.cached;
  result_.drafted = ending.drafted;
  result_.accepted = ending.accepted;
  if (prediction_) {
    result_.accepted_prediction = prediction_->accepted();
    result_.rejected_prediction = prediction_->rejected();
  }
  if (result_.tokens.empty()) {
    result_.prefill_seconds = seconds();
  } else {
    result_.decode_seconds = seconds() - result_.prefill_seconds;
  }
  sampler_.reset();
  constraint_.reset();
  prediction_.reset();
  surroundings_.drafter.reset();
  try {
    if (stream_ && !result_.error) stream_->finish(result_);
  } catch (const std::exception&) {
    result_.error = std::current_exception();
  }
  if (result_.finish == Finish::stop && !result_.calls.empty()) result_.finish = Finish::tool_calls;
}

}  // namespace ck
