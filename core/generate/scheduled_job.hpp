#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "generate/job.hpp"
#include "runtime/page_table.hpp"

namespace ck {

/// A job, and how far it has come.
struct ScheduledJob {
  std::shared_ptr<Job> job;
  /// How many jobs were submitted before it.
  int64_t arrival = 0;
  /// The prompt, and the tokens that were chosen.
  std::vector<int32_t> tokens;
  int64_t prompt_size = 0;
  bool wants_prompt_logits = false;
  bool prompt_will_grow = false;
  /// The first position whose logits the job is still to get.
  int64_t next_logits = 0;
  bool has_started = false;
  bool has_ended = false;
  Job::Ending ending;

  /// Empty while the job waits.
  CachedText text;
  /// The lengths at which its steps are still to end for a snapshot, in rising order.
  std::vector<int64_t> stops;
  /// Its length at the last snapshot, or where it started.
  int64_t last_snapshot = 0;
  /// Within a step that tries drafts on recurrent state: the text as it was before.
  CachedText before_drafts;
  /// In this step: its rows with the drafts, and the drafts, which follow `tokens` there until it has run.
  int64_t rows = 0;
  int64_t drafts = 0;

  int64_t size() const { return std::ssize(tokens) - drafts; }
  int64_t missing() const { return size() - text.length(); }
  /// Its answer waits for no more than `most_rows`. After wrong drafts, recurrent state lacks more than one.
  bool decodes(int64_t most_rows) const { return missing() <= (size() > prompt_size ? most_rows : 1); }
  int64_t rows_to_stop() const { return stops.empty() ? missing() : stops.front() - text.length(); }
  /// The tokens that it may take from the cache.
  std::span<const int32_t> reusable() const { return std::span(tokens).first(next_logits); }
  /// They are the last of its rows.
  int64_t rows_with_logits() const { return std::max<int64_t>(text.length() + rows - next_logits, 0); }
  void drop_drafts() {
    tokens.resize(size());
    rows -= std::exchange(drafts, 0);
  }
};

}  // namespace ck
