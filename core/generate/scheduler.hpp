#pragma once

#include <memory>
#include <optional>

#include "generate/job.hpp"
#include "runtime/text_batch.hpp"

namespace ck {

struct SchedulerOptions {
  /// 0 asks for the default count.
  int threads = 0;
  /// The most tokens of one job, with its prompt. 0 asks for the model's whole window.
  int64_t context = 0;
  /// The most jobs in one step. The others wait, in the order of their arrival.
  int64_t parallel = 1;
  /// Positions that the KV cache holds for all jobs together, which is at least one context.
  /// 0 asks for a context for each of `parallel`, as far as memory allows.
  int64_t cache_tokens = 0;
  /// The most rows of one step.
  int64_t chunk = 512;
  /// About how long pieces of prompts may hold up the jobs that decode, for each of up to four prompts.
  /// 0 sets no limit.
  double step_seconds = 0.25;
  /// The memory for snapshots of recurrent state. Absent asks for a usual amount.
  std::optional<int64_t> snapshot_bytes;
  int64_t most_snapshots = 1024;
  /// No job will follow the first, so no prompt is cut or copied for a snapshot.
  bool has_one_job = false;
  /// As in TextBatchOptions.
  int64_t later_caches = 0;
};

/// Runs many jobs on one KV cache, a step at a time: see docs/batching.md. One thread uses it at a time.
/// The engine must outlive it. Jobs that are left at its end get no further call.
class Scheduler {
 public:
  struct Totals {
    int64_t steps = 0;
    /// Tokens that were computed, with drafts and without padding.
    int64_t rows = 0;
    /// Times that a job gave up its pages to an older one.
    int64_t set_aside = 0;
  };

  Scheduler(Engine& engine, const SchedulerOptions& options);
  ~Scheduler();

  int64_t context() const;
  int64_t vocab() const;
  /// For plans and profiles.
  Session& session();
  const TextBatch& batch() const;
  /// Does now what the first step would otherwise do.
  void load_weights();

  /// Fails, with no further call of the job, on a prompt that is empty, is longer than the context or has
  /// a token that the model lacks.
  void submit(std::shared_ptr<Job> job);
  /// Ends the job now, whether it runs or waits. Does nothing if it has ended.
  void cancel(const Job& job);
  /// Those that have not ended.
  int64_t jobs() const;
  /// Those of them that have no place in the steps yet.
  int64_t waiting() const;
  /// While other work waits for the cores, steps of prompts alone keep to `step_seconds` too.
  void set_others_wait(bool wait);
  /// Runs one step if there is a job, and says whether any is left. If the step itself fails, as for lack
  /// of memory, its jobs end with that error.
  bool step();
  const Totals& totals() const;

 private:
  class Steps;
  std::unique_ptr<Steps> steps_;
};

}  // namespace ck
