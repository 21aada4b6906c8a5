#include "service/encoder_lane.hpp"

#include <utility>

namespace ck::serve {

bool EncoderLane::prepare() {
  counts.cancelled += static_cast<int64_t>(std::erase_if(
      calls_, [](const std::shared_ptr<EncoderCall>& call) { return call->caller.reply->is_abandoned(); }));
  counts.running = std::ssize(calls_);
  publish();
  return !calls_.empty();
}

// An encoder's steps are always short.
void EncoderLane::compute(bool /*others_wait*/) {
  try {
    step_jobs();
  } catch (const std::exception& error) {
    counts.failed += std::ssize(calls_);
    for (const std::shared_ptr<EncoderCall>& call : std::exchange(calls_, {}))
      call->caller.refuse(500, error.what());
  }
  std::erase_if(calls_, [this](const std::shared_ptr<EncoderCall>& call) {
    if (!call->exchange->job.finished()) return false;
    answer(call);
    return true;
  });
}

void EncoderLane::step_jobs() {
  std::vector<EncoderJob*> jobs;
  int64_t done_before = 0;
  for (const std::shared_ptr<EncoderCall>& call : calls_)
    done_before += jobs.emplace_back(&call->exchange->job)->tokens_done();
  encoder_.step(jobs);
  counts.rows -= done_before;
  for (const EncoderJob* job : jobs) counts.rows += job->tokens_done();
}

void EncoderLane::answer(const std::shared_ptr<EncoderCall>& call) {
  call->place.reset();
  --counts.running;
  ++counts.finished;
  counts.prompt_tokens += call->exchange->job.tokens();
  counts.duration.add(call->caller.seconds());
  publish();
  writers_.post([call] {
    call->caller.serve([&] { call->caller.send(call->exchange->respond(call->exchange->job)); });
  });
}

}  // namespace ck::serve
