#include "encode/encoder.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <exception>
#include <mutex>
#include <utility>

#include "encode/encoder_graph.hpp"
#include "support/arithmetic.hpp"

namespace ck {
namespace {

constexpr size_t kept_encoder_programs = 24;

/// Enough to repay the reading of the weights and to fill the threads, while the activations stay in cache.
int64_t usual_rows_for(int threads) {
  constexpr int64_t least = 768;
  return least * static_cast<int64_t>(std::bit_ceil(std::clamp<uint64_t>(threads / 4, 1, 4)));
}

/// Plans have one of eight counts of rows in each octave, all whole register tiles.
int64_t planned_rows(int64_t rows) {
  constexpr int64_t tile = 6;
  const auto tiles = static_cast<uint64_t>(rows / tile);
  return round_up(rows, tile * static_cast<int64_t>(std::max<uint64_t>(1, std::bit_floor(tiles) / 8)));
}

/// A text without rows costs little, so few counts will do.
int64_t planned_texts(int64_t texts, int64_t rows) {
  int64_t count = 24;
  while (count < texts) count *= 4;
  return texts == 1 ? 1 : std::min(count, rows);
}

Lowering pass_lowering(int64_t rows, int64_t texts) {
  const int64_t planned = planned_rows(rows);
  return {Mode::prefill, {{names::tokens, planned}, {names::texts, planned_texts(texts, planned)}}};
}

}  // namespace

BackendSet for_encoders(BackendSet backends) {
  const auto is_invariant = [](const ck_kernel& kernel) {
    return (kernel.flags & CK_KERNEL_BATCH_INVARIANT) != 0;
  };
  if (!backends.preferred || std::ranges::any_of(backends.preferred->kernels, is_invariant))
    backends.only_batch_invariant = true;
  return backends;
}

Encoder::Encoder(Engine& engine, int threads, double step_flops)
    : session_(engine, threads),
      result_name_(result_of(engine.graph()).name),
      usual_rows_(usual_rows_for(session_.threads())),
      step_flops_(step_flops) {
  session_.use_form(result_form(engine.graph(), engine.planner().ops()));
  program_for(usual_lowering());
}

Lowering Encoder::usual_lowering() const { return pass_lowering(usual_rows_, 2); }

std::shared_ptr<Program> Encoder::program_for(const Lowering& lowering) {
  std::shared_ptr<Program> program = session_.compile(lowering);
  std::erase(programs_, program);
  if (programs_.size() == kept_encoder_programs) programs_.erase(programs_.begin());
  programs_.push_back(program);
  return program;
}

EncoderJob* Encoder::job_of(const Member& member, std::span<EncoderJob* const> jobs) {
  const auto found = std::ranges::find(jobs, member.job, &EncoderJob::serial_);
  return found == jobs.end() ? nullptr : *found;
}

// The jobs take turns, and each gives the longest of its texts that still fits. So passes come out full.
std::vector<Encoder::Member> Encoder::choose_members(std::span<EncoderJob* const> jobs) {
  std::vector<EncoderJob*> givers;
  std::ranges::copy_if(jobs, std::back_inserter(givers), [](EncoderJob* job) { return !job->finished(); });
  if (givers.empty()) return {};
  std::ranges::rotate(givers, givers.begin() + static_cast<ptrdiff_t>(turn_++ % givers.size()));
  int64_t room = std::max(usual_rows_, planned_rows(givers.front()->waiting_.rbegin()->first));

  // Texts are taken in falling order, so what a job has given lies from its mark on.
  std::vector<EncoderJob::Waiting::iterator> marks;
  marks.reserve(givers.size());
  for (EncoderJob* job : givers) marks.push_back(job->waiting_.end());
  std::vector<Member> members;
  for (bool grew = true; std::exchange(grew, false);) {
    for (size_t i = 0; i < givers.size(); ++i) {
      EncoderJob::Waiting& waiting = givers[i]->waiting_;
      auto end = marks[i];
      if (end == waiting.end() || end->first > room) end = waiting.lower_bound({room + 1, 0});
      if (end == waiting.begin()) continue;
      marks[i] = std::prev(end);
      members.push_back({givers[i]->serial_, marks[i]->second});
      room -= marks[i]->first;
      grew = true;
    }
  }
  return members;
}

std::optional<Encoder::Pass> Encoder::begin_pass(std::span<EncoderJob* const> jobs) {
  Pass pass{.members = choose_members(jobs)};
  if (pass.members.empty()) return std::nullopt;
  std::vector<const EncoderInput*> texts;
  int64_t rows = 0;
  for (const Member& member : pass.members) {
    texts.push_back(&job_of(member, jobs)->inputs_[member.input]);
    rows += std::ssize(texts.back()->ids);
  }
  pass.program = program_for(pass_lowering(rows, std::ssize(texts)));
  const BufferIndex buffers(pass.program->plan().graph);
  const auto input = [&](const char* name) -> std::span<int32_t> {
    const Buffer* buffer = buffers.find(name);
    if (buffer == nullptr || buffer->role != Role::input) return {};
    return as_span<int32_t>(pass.program->buffer(name));
  };
  StepInputs{input(names::tokens), input(names::positions), input(names::token_types), input(names::spans)}
      .fill(texts);
  return pass;
}

size_t Encoder::end_of_step(const Pass& pass) const {
  const std::vector<PlannedNode>& nodes = pass.program->plan().nodes;
  size_t end = pass.next_node;
  for (double left = step_flops_ * threads(); left > 0 && end < nodes.size(); ++end)
    left -= nodes[end].op.flops();
  return end;
}

void Encoder::deliver(const Pass& pass, std::span<EncoderJob* const> jobs) const {
  const auto results = as_span<const float>(pass.program->buffer(result_name_));
  const size_t width = results.size() / pass.program->plan().graph.dimensions.at(names::texts);
  for (size_t i = 0; i < pass.members.size(); ++i) {
    if (EncoderJob* job = job_of(pass.members[i], jobs))
      job->finish(pass.members[i].input, results.subspan(i * width, width));
  }
}

bool Encoder::step(std::span<EncoderJob* const> jobs) {
  std::optional<Pass> pass = std::exchange(pass_, std::nullopt);
  const auto is_wanted = [&](const Member& member) { return job_of(member, jobs) != nullptr; };
  if (!pass || std::ranges::none_of(pass->members, is_wanted)) pass = begin_pass(jobs);
  if (!pass) return false;
  const size_t end = end_of_step(*pass);
  pass->program->run(std::exchange(pass->next_node, end), end);
  if (end < pass->program->plan().nodes.size()) {
    pass_ = std::move(pass);
    return true;
  }
  deliver(*pass, jobs);
  if (profile_ != nullptr) profile_->record(*pass->program);
  return true;
}

void Encoder::run(EncoderJob& job, const std::function<void()>& after_step) {
  EncoderJob* const only = &job;
  while (step({&only, 1})) {
    if (after_step) after_step();
  }
}

std::vector<EncoderInput> Encoder::prepare(size_t count,
                                           const std::function<EncoderInput(size_t)>& make) const {
  std::vector<EncoderInput> inputs(count);
  std::atomic<size_t> next = 0;
  std::mutex mutex;
  std::exception_ptr failure;
  size_t failed = count;
  const auto work = [&](int /*worker*/) {
    for (size_t i = next++; i < count; i = next++) {
      try {
        inputs[i] = make(i);
      } catch (...) {
        next = count;
        const std::lock_guard lock(mutex);
        if (i < failed) failure = std::current_exception();
        failed = std::min(failed, i);
      }
    }
  };
  if (count > 1) {
    session_.workers().run(work);
  } else {
    work(0);
  }
  if (failure) std::rethrow_exception(failure);
  return inputs;
}

}  // namespace ck
