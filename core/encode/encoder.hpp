#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "encode/encoder_job.hpp"
#include "runtime/session.hpp"

namespace ck {

/// For an Encoder's engine: leaves out the kernels whose bits depend on the batch, unless a backend that was
/// asked for has no others.
BackendSet for_encoders(BackendSet backends);

/// Runs an encoder's graph on texts that lie side by side. One thread uses it at a time.
/// A text's result has the same bits in any company, and with any number of threads.
class Encoder {
 public:
  /// Some hundredths of a second.
  static constexpr double usual_step_flops = 5e9;

  /// The engine must outlive it. 0 threads asks for the default count. Loads the weights.
  /// A step gives each thread about `step_flops` of work, or else one node.
  Encoder(Engine& engine, int threads, double step_flops = usual_step_flops);

  /// Does a short piece of the jobs' work, of which each gets its share. A long text takes several steps.
  /// Between steps, jobs may come and go. False if all were finished already. After a failure, such as a lack
  /// of memory, no job has lost anything.
  bool step(std::span<EncoderJob* const> jobs);
  /// Takes steps until the job is finished. `after_step` may throw to stop it.
  void run(EncoderJob& job, const std::function<void()>& after_step = nullptr);

  /// Calls `make` for each index below `count` on the encoder's threads. If calls fail, so does this, with
  /// the error of the lowest index.
  std::vector<EncoderInput> prepare(size_t count, const std::function<EncoderInput(size_t)>& make) const;

  int threads() const { return session_.threads(); }
  const Session& session() const { return session_; }
  /// That of a full pass over short texts.
  Lowering usual_lowering() const;
  /// From now on every step is added to `profile`, unless that is null.
  void profile_into(Profile* profile) { profile_ = profile; }

 private:
  /// A text of a pass.
  struct Member {
    uint64_t job;
    size_t input;
  };
  /// One run of the graph, which may take several steps.
  struct Pass {
    std::shared_ptr<Program> program;
    std::vector<Member> members;
    size_t next_node = 0;
  };

  std::optional<Pass> begin_pass(std::span<EncoderJob* const> jobs);
  std::vector<Member> choose_members(std::span<EncoderJob* const> jobs);
  std::shared_ptr<Program> program_for(const Lowering& lowering);
  size_t end_of_step(const Pass& pass) const;
  void deliver(const Pass& pass, std::span<EncoderJob* const> jobs) const;
  /// Null if it has gone.
  static EncoderJob* job_of(const Member& member, std::span<EncoderJob* const> jobs);

  Session session_;
  std::string result_name_;
  int64_t usual_rows_;
  double step_flops_;
  /// Held, so that the session keeps them. The one used last is at the back.
  std::vector<std::shared_ptr<Program>> programs_;
  std::optional<Pass> pass_;
  /// Which job chooses first.
  size_t turn_ = 0;
  Profile* profile_ = nullptr;
};

}  // namespace ck
