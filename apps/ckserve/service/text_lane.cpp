#include "service/text_lane.hpp"

#include <algorithm>
#include <utility>

namespace ck::serve {
namespace {

void begin_stream(const std::shared_ptr<TextCall>& call) {
  const auto heartbeat = [weak = std::weak_ptr(call)] {
    const std::shared_ptr<TextCall> open = weak.lock();
    if (!open) return;
    // If the lock is taken, the silence is about to end.
    if (const std::unique_lock lock(open->mutex, std::try_to_lock); lock)
      open->caller.reply->write(open->exchange->keep_alive());
  };
  // The last tells nginx to pass each event on at once.
  call->caller.reply->begin_stream(
      {{"Content-Type", "text/event-stream; charset=utf-8"}, {"X-Accel-Buffering", "no"}}, heartbeat);
}

// A sequence that was cancelled for another's error comes after it, so that the error is what is told.
void send_whole_answer(TextCall& call) {
  for (const bool with_error : {true, false}) {
    for (size_t i = 0; i < call.sequences.size(); ++i) {
      const Generation& generation = call.sequences[i].request->result();
      if ((generation.error != nullptr) == with_error) call.exchange->update(i, generation);
    }
  }
  call.caller.send(call.exchange->response());
}

}  // namespace

void TextLane::take(const std::shared_ptr<TextCall>& call) {
  if (call->caller.reply->is_abandoned()) return;
  try {
    call->sequences.reserve(call->submissions.size());
    for (auto& [prompt, settings] : std::exchange(call->submissions, {}))
      call->sequences.push_back({generator_->submit(std::move(prompt), settings)});
    calls_.push_back(call);
  } catch (const std::exception& error) {
    release(*call);
    return call->caller.refuse(dynamic_cast<const Error*>(&error) != nullptr ? 400 : 500, error.what());
  }
  if (call->exchange->streams()) begin_stream(call);
}

bool TextLane::prepare() {
  calls_.remove_if([this](const std::shared_ptr<TextCall>& call) {
    const bool has_left = call->caller.reply->is_abandoned();
    if (has_left) release(*call);
    return has_left;
  });
  count_sequences();
  publish();
  return !calls_.empty();
}

void TextLane::compute(bool others_wait) {
  try {
    generator_->scheduler().set_others_wait(others_wait);
    generator_->step();
  } catch (const std::exception& error) {
    for (const std::shared_ptr<TextCall>& call : std::exchange(calls_, {})) fail_call(*call, error.what());
  }
  calls_.remove_if([this](const std::shared_ptr<TextCall>& call) {
    try {
      return call->exchange->streams() ? continue_stream(*call) : answer_if_whole(call);
    } catch (const std::exception& error) {
      fail_call(*call, error.what());
      return true;
    }
  });
  count_sequences();
}

bool TextLane::note_news(TextCall& call, TextCall::Sequence& sequence) {
  if (sequence.end_seen) return false;
  const Generation& generation = sequence.request->result();
  const size_t seen = std::exchange(sequence.tokens_seen, generation.tokens.size());
  if (seen == 0 && sequence.tokens_seen > 0) counts.first_token.add(call.caller.seconds());
  counts.generated_tokens += static_cast<int64_t>(sequence.tokens_seen - seen);
  if (!generation.ended) return sequence.tokens_seen > seen;

  sequence.end_seen = true;
  call.places.pop_back();
  counts.drafted_tokens += generation.drafted;
  counts.accepted_tokens += generation.accepted;
  if (generation.error || generation.finish == Finish::interrupted) {
    ++(generation.error ? counts.failed : counts.cancelled);
    return true;
  }
  ++counts.finished;
  counts.prompt_tokens += std::ssize(generation.prompt);
  counts.cached_tokens += generation.cached;
  counts.duration.add(call.caller.seconds());
  return true;
}

bool TextLane::continue_stream(TextCall& call) {
  const std::lock_guard lock(call.mutex);
  std::string events;
  for (size_t i = 0; i < call.sequences.size(); ++i) {
    TextCall::Sequence& sequence = call.sequences[i];
    if (!note_news(call, sequence)) continue;
    events += call.exchange->update(i, sequence.request->result());
    if (sequence.end_seen) sequence.request.reset();
  }
  const bool is_over = call.exchange->done();
  if (is_over) release(call);
  call.caller.reply->write(events);
  if (is_over) call.caller.reply->end();
  return is_over;
}

bool TextLane::answer_if_whole(const std::shared_ptr<TextCall>& call) {
  bool has_failed = false;
  for (TextCall::Sequence& sequence : call->sequences)
    has_failed |= note_news(*call, sequence) && sequence.request->result().error != nullptr;
  if (!has_failed && !std::ranges::all_of(call->sequences, &TextCall::Sequence::end_seen)) return false;
  release(*call);
  writers_.post([call] { call->caller.serve([&] { send_whole_answer(*call); }); });
  return true;
}

void TextLane::fail_call(TextCall& call, std::string_view message) {
  release(call);
  if (!call.exchange->streams()) return call.caller.refuse(500, message);
  const std::lock_guard lock(call.mutex);
  call.caller.reply->write(call.exchange->fail(500, message));
  call.caller.reply->end();
}

// Before the answer goes out, so that its client finds the place free and the metrics up to date.
void TextLane::release(TextCall& call) {
  for (TextCall::Sequence& sequence : call.sequences) {
    if (sequence.end_seen) continue;
    generator_->scheduler().cancel(*sequence.request);
    note_news(call, sequence);
  }
  call.places.clear();
  count_sequences();
  publish();
}

void TextLane::count_sequences() {
  const Scheduler& scheduler = generator_->scheduler();
  counts.waiting = scheduler.waiting();
  counts.running = scheduler.jobs() - counts.waiting;
  counts.set_aside = scheduler.totals().set_aside;
  counts.rows = scheduler.totals().rows;
}

}  // namespace ck::serve
