#include "generate/largest_context.hpp"

#include <algorithm>

#include "runtime/usual_step.hpp"

namespace ck {

int64_t largest_context(Engine& engine, const SchedulerOptions& options) {
  const auto batch_for = [&](int64_t context) {
    return TextBatch(engine, {.threads = options.threads,
                              .context = context,
                              .chunk = options.chunk,
                              .keeps_texts = true,
                              .most_snapshots = options.most_snapshots,
                              .snapshot_bytes = options.snapshot_bytes,
                              .later_caches = options.later_caches});
  };
  int64_t context = context_for(engine.graph(), 0);
  // A hybrid model would give up its snapshots to fit, and then read a whole chat again for each turn.
  const int64_t snapshots = batch_for(std::min(context, default_context)).snapshots();
  const auto fits = [&](int64_t tokens) {
    const TextBatch batch = batch_for(tokens);
    return batch.snapshots() >= snapshots && batch.leaves_memory();
  };
  while (context > default_context && !fits(context)) context = std::max(context / 2, default_context);
  return context;
}

}  // namespace ck
