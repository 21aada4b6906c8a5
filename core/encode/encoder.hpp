#pragma once

#include <functional>
#include <memory>
#include <span>

#include "encode/encoder_job.hpp"
#include "runtime/engine.hpp"
#include "runtime/profile.hpp"

namespace ck {

/// Leaves out the kernels whose bits depend on the batch. It is how an Encoder's engine gets its backends.
BackendSet for_encoders(BackendSet backends);

/// Runs an encoder's graph on texts that lie side by side. One thread uses it at a time.
/// A text's result has the same bits in any company, and with any number of threads.
class Encoder {
 public:
  /// The engine must outlive it. 0 threads asks for the default count. Loads the weights.
  Encoder(Engine& engine, int threads);
  ~Encoder();

  /// Does a short piece of the jobs' work, of which each gets its share. A long text takes several steps.
  /// Between steps, jobs may come and go. False if all were finished already. After a failure, such as a lack
  /// of memory, no job has lost anything.
  bool step(std::span<EncoderJob* const> jobs);
  /// Takes steps until the job is finished. `after_step` may throw to stop it.
  void run(EncoderJob& job, const std::function<void()>& after_step = nullptr);

  /// Calls `make` for each index below `count` on the encoder's threads. If calls fail, so does this, with
  /// the error of the lowest index.
  std::vector<EncoderInput> prepare(size_t count, const std::function<EncoderInput(size_t)>& make) const;

  int threads() const;
  /// That of a full step. Loads nothing.
  Plan usual_plan() const;
  /// From now on every step is added to `profile`, unless that is null.
  void profile_into(Profile* profile);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace ck
