#include "generate/largest_context.hpp"

#include <algorithm>

#include "runtime/usual_step.hpp"

namespace ck {

int64_t largest_context(Engine& engine, const SchedulerOptions& options) {
  const auto fits = [&](int64_t context) {
    const TextBatch batch(engine, {.threads = options.threads,
                                   .context = context,
                                   .chunk = options.chunk,
                                   .keeps_texts = true,
                                   .later_caches = options.later_caches});
    return batch.leaves_memory();
  };
  int64_t context = context_for(engine.graph(), 0);
  while (context > default_context && !fits(context)) context = std::max(context / 2, default_context);
  return context;
}

}  // namespace ck
