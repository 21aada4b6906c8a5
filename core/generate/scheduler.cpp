#include "generate/scheduler.hpp"

#include <algorithm>
#include <list>
#include <utility>

#include "generate/prefix_cache.hpp"
#include "generate/scheduled_job.hpp"
#include "generate/snapshot_places.hpp"
#include "generate/step_budget.hpp"
#include "runtime/text_batch.hpp"

namespace ck {

class Scheduler::Steps {
 public:
  Steps(Engine& engine, const SchedulerOptions& options)
      : batch(engine, {.threads = options.threads,
                       .context = options.context,
                       .chunk = options.chunk,
                       .sequences = options.parallel,
                       .cache_tokens = options.cache_tokens,
                       .keeps_texts = true,
                       .most_snapshots = options.has_one_job ? 1 : options.most_snapshots,
                       .snapshot_bytes = options.snapshot_bytes,
                       .later_caches = options.later_caches}),
        budget_(options.step_seconds, batch.chunk()),
        keeps_snapshots_(batch.snapshots() > 0 && !options.has_one_job) {}

  void submit(std::shared_ptr<Job> job);
  void cancel(const Job& job);
  int64_t jobs() const { return std::ssize(running_) + std::ssize(waiting_); }
  int64_t waiting() const { return std::ssize(waiting_); }
  void step();

  TextBatch batch;
  Totals totals;
  bool others_wait = false;

 private:
  using Entry = ScheduledJob;

  void admit();
  static void transfer(std::list<Entry>::iterator entry, std::list<Entry>& from, std::list<Entry>& to);
  void resume(Entry& entry);
  bool waits_for_prefix(const Entry& entry);
  std::vector<int64_t> partings_of(const Entry& entry) const;
  bool try_to_start(Entry& entry);
  void follow_regimes();
  void share_out_rows();
  void share_among_prompts(int64_t rows, int64_t rows_of_logits);
  void ask_for_drafts(Entry& entry, int64_t room);
  bool can_spare_snapshot() const;
  void find_pages();
  void save_before_drafts(Entry& entry);
  void keep_for_later(Entry& entry, bool has_read_prompt);
  void take_back(Entry& entry, int64_t length);
  int64_t line_up();
  void compute();
  void deliver(Entry& entry, std::span<const float> logits);
  void release(Entry& entry);
  void end(Entry& entry, Job::Reason reason);
  void forget_cache();
  void remove_ended();

  PrefixCache kept_{batch};
  StepBudget budget_;
  bool keeps_snapshots_;
  int64_t arrivals_ = 0;
  /// Both by arrival.
  std::list<Entry> running_;
  std::list<Entry> waiting_;
  /// The first that waits has found no room, and none has come free since.
  bool is_full_ = false;
  /// Scratch of a step, kept so that it allocates nothing.
  std::vector<Entry*> order_;
  std::vector<TextBatch::Piece> pieces_;
};

void Scheduler::Steps::submit(std::shared_ptr<Job> job) {
  const std::span<const int32_t> prompt = job->prompt();
  if (prompt.empty()) fail("the prompt is empty");
  const int64_t size = std::ssize(prompt);
  if (size > batch.context()) {
    const int64_t most = context_for(batch.session().graph(), 0);
    fail(size <= most ? Remedy::lengthen_context : Remedy::none,
         "the prompt has {} tokens, but the context holds {}, of the model's {}", size, batch.context(),
         most);
  }
  batch.check_tokens(prompt);
  const bool wants_all = job->wants_prompt_logits();
  const bool will_grow = job->prompt_will_grow();
  waiting_.push_back({.job = std::move(job),
                      .arrival = arrivals_++,
                      .tokens = {prompt.begin(), prompt.end()},
                      .prompt_size = size,
                      .wants_prompt_logits = wants_all,
                      .prompt_will_grow = will_grow,
                      .next_logits = wants_all ? 0 : size - 1});
}

void Scheduler::Steps::cancel(const Job& job) {
  for (std::list<Entry>* entries : {&running_, &waiting_}) {
    const auto found = std::ranges::find(*entries, &job, [](const Entry& entry) { return entry.job.get(); });
    if (found == entries->end()) continue;
    end(*found, Job::Reason::cancelled);
    entries->erase(found);
    return;
  }
}

void Scheduler::Steps::release(Entry& entry) {
  entry.drop_drafts();
  entry.rows = 0;
  if (!entry.before_drafts.holds_nothing()) batch.pages().cut(entry.before_drafts, 0);
  if (entry.text.holds_nothing()) return;
  if (batch.can_resume(entry.text, entry.text.length())) kept_.keep(entry.text, entry.text.length());
  batch.pages().cut(entry.text, 0);
  entry.text = {};
}

// For Reason::failed, an exception must be in flight.
void Scheduler::Steps::end(Entry& entry, Job::Reason reason) {
  release(entry);
  is_full_ = false;
  entry.has_ended = true;
  entry.ending.reason = reason;
  if (reason == Job::Reason::failed) entry.ending.error = std::current_exception();
  entry.job->end(entry.ending);
}

void Scheduler::Steps::remove_ended() {
  running_.remove_if([](const Entry& entry) { return entry.has_ended; });
}

void Scheduler::Steps::resume(Entry& entry) {
  std::vector<const CachedText*> texts;
  for (const Entry& other : running_) {
    if (&other != &entry) texts.push_back(&other.text);
  }
  entry.text = batch.pages().empty_text(batch.context());
  entry.text.regime = batch.regimes().of(entry.size());
  entry.text.salt = entry.job->cache_salt();
  entry.before_drafts = batch.pages().empty_text(batch.snapshots() > 0 ? batch.context() : 0);
  kept_.resume(entry.reusable(), texts, entry.text);
}

bool Scheduler::Steps::waits_for_prefix(const Entry& entry) {
  // Less than this is quicker to compute twice than to wait for.
  constexpr int64_t worth_waiting = 16;
  if (batch.is_recurrent() && !keeps_snapshots_) return false;
  for (Entry& other : running_) {
    const auto is_coming = [&](int64_t length) {
      return length > other.text.length() && length >= entry.text.length() + worth_waiting;
    };
    const int64_t common = common_prefix(other.tokens, entry.reusable());
    if (!other.text.may_share_with(entry.text) || !is_coming(common)) continue;
    if (!batch.is_recurrent() || is_coming(stop_near(other, common))) return true;
  }
  return false;
}

std::vector<int64_t> Scheduler::Steps::partings_of(const Entry& entry) const {
  constexpr int64_t look_ahead = 64;
  std::vector<int64_t> partings;
  const auto add = [&](const Entry& other) {
    if (&other != &entry && other.job->cache_salt() == entry.text.salt)
      partings.push_back(common_prefix(other.reusable(), entry.reusable()));
  };
  for (const CachedText& text : kept_.texts()) {
    if (text.salt == entry.text.salt) partings.push_back(common_prefix(text.tokens, entry.reusable()));
  }
  std::ranges::for_each(running_, add);
  std::for_each_n(waiting_.begin(), std::min(look_ahead, std::ssize(waiting_)), add);
  return partings;
}

bool Scheduler::Steps::try_to_start(Entry& entry) {
  std::vector<PageTable::Growth> growth{{&entry.text, std::min(entry.size() + 1, batch.context())}};
  for (const Entry& other : running_)
    growth.push_back({&other.text, std::min(other.size() + 1, batch.context())});
  resume(entry);
  is_full_ = !running_.empty() && !batch.pages().fit_together(growth);
  if (is_full_ || waits_for_prefix(entry)) {
    batch.pages().cut(entry.text, 0);
    entry.text = {};
    return false;
  }
  if (keeps_snapshots_) plan_stops(entry, partings_of(entry));
  if (!std::exchange(entry.has_started, true)) entry.ending.cached = entry.text.length();
  entry.tokens.reserve(batch.context());
  return true;
}

// A text that has grown into another regime is computed again.
void Scheduler::Steps::follow_regimes() {
  for (Entry& entry : running_) {
    if (entry.text.regime == batch.regimes().of(entry.size())) continue;
    release(entry);
    resume(entry);
    entry.stops.clear();
  }
}

void Scheduler::Steps::transfer(std::list<Entry>::iterator entry, std::list<Entry>& from,
                                std::list<Entry>& to) {
  to.splice(std::ranges::upper_bound(to, entry->arrival, {}, &Entry::arrival), from, entry);
}

// One that waits for its prefix keeps its place in the steps, but holds up none behind it.
void Scheduler::Steps::admit() {
  auto next = waiting_.begin();
  for (int64_t places = batch.sequences() - std::ssize(running_); places > 0; --places) {
    if (is_full_ || next == waiting_.end()) return;
    const auto entry = next++;
    if (try_to_start(*entry)) {
      transfer(entry, waiting_, running_);
    } else if (is_full_ && entry != waiting_.begin()) {
      is_full_ = false;  // Those before it may start in the next step.
      return;
    }
  }
}

void Scheduler::Steps::ask_for_drafts(Entry& entry, int64_t room) {
  const int64_t size = entry.size();
  // The last position of the context has no token after it to choose.
  room = std::min({room, batch.context() - size - 1, batch.regimes().longest_like(size) - size});
  if (room <= 0 || size == entry.prompt_size || entry.missing() > 1) return;
  entry.tokens.resize(size + room);
  entry.drafts = room;
  entry.rows += room;
  try {
    const std::span<int32_t> all(entry.tokens);
    const std::span<int32_t> drafts = all.subspan(size);
    const std::span<int32_t> given =
        drafts.first(std::min(entry.job->draft(all.first(size), drafts), drafts.size()));
    entry.drafts = std::ranges::find_if_not(given, [&](int32_t token) { return batch.has_token(token); }) -
                   given.begin();
    entry.tokens.resize(size + entry.drafts);
    entry.rows = 1 + entry.drafts;
  } catch (...) {
    end(entry, Job::Reason::failed);
  }
}

// The oldest prompt is sure of half the rows, so it cannot starve. The rest go to the shortest first.
void Scheduler::Steps::share_among_prompts(int64_t rows, int64_t rows_of_logits) {
  const auto give = [&](Entry& entry, int64_t most) {
    const int64_t had_logits = entry.rows_with_logits();
    const int64_t without_logits = std::max<int64_t>(entry.next_logits - entry.text.length() - entry.rows, 0);
    const int64_t more = std::min({most, entry.rows_to_stop() - entry.rows, without_logits + rows_of_logits});
    entry.rows += more;
    rows -= more;
    rows_of_logits -= entry.rows_with_logits() - had_logits;
  };
  give(*order_.front(), (rows + 1) / 2);
  std::ranges::sort(order_, {}, &Entry::missing);
  for (Entry* entry : order_) give(*entry, rows);
}

void Scheduler::Steps::share_out_rows() {
  order_.clear();
  const int64_t cheap_rows = std::min(StepBudget::cheap_rows, batch.chunk());
  int64_t decodes = 0;
  for (Entry& entry : running_) {
    entry.rows = entry.decodes(cheap_rows) ? entry.missing() : 0;
    decodes += entry.rows;
    if (entry.rows == 0) order_.push_back(&entry);
  }
  if (!order_.empty()) {
    const int64_t rows =
        decodes == 0 && !others_wait ? batch.chunk() : budget_.rows(decodes, std::ssize(order_));
    return share_among_prompts(std::max<int64_t>(rows - decodes, 1), TextBatch::most_rows_of_logits);
  }
  if (batch.is_recurrent() && !can_spare_snapshot()) return;
  const int64_t room = cheap_rows / decodes - 1;
  for (Entry& entry : running_) ask_for_drafts(entry, room);
  remove_ended();
}

// Drafts gain less than the snapshot of a running job's prompt does, so each may keep one.
bool Scheduler::Steps::can_spare_snapshot() const {
  return batch.snapshots() > 0 && (batch.pages().has_free_slot() || kept_.texts().size() > running_.size());
}

// After all jobs have their room, so that none is set aside for this.
void Scheduler::Steps::save_before_drafts(Entry& entry) {
  batch.pages().share(entry.text, entry.text.length(), entry.before_drafts);
  while (!batch.pages().make_room(entry.text, entry.rows)) {
    if (kept_.texts().size() > running_.size() && kept_.shrink()) continue;
    batch.pages().cut(entry.before_drafts, 0);
    return entry.drop_drafts();  // The text keeps its pages, as its next row needs one.
  }
}

// By age, so a job is only ever set aside for an older one. The oldest always finds room.
void Scheduler::Steps::find_pages() {
  for (auto entry = running_.begin(); entry != running_.end(); ++entry) {
    while (entry->rows > 0 && !batch.pages().make_room(entry->text, entry->rows)) {
      if (kept_.shrink()) continue;
      if (entry->drafts > 0) {
        entry->drop_drafts();
        batch.pages().cut(entry->text, entry->text.length());
        continue;
      }
      const auto youngest = std::prev(running_.end());
      release(*youngest);
      transfer(youngest, running_, waiting_);
      ++totals.set_aside;
      is_full_ = true;
      if (youngest == entry) return;
    }
  }
}

// Only a step's last rows get logits. So of the pieces that want them for a part of their rows, one lies
// across that border, and the others leave that part to the next step. Returns the count of those last rows.
int64_t Scheduler::Steps::line_up() {
  Entry* across = nullptr;
  for (Entry& entry : running_) {
    const int64_t wanted = entry.rows_with_logits();
    if (wanted == 0 || wanted == entry.rows) continue;
    if (across == nullptr) {
      across = &entry;
    } else {
      entry.rows -= wanted;
    }
  }
  order_.clear();
  for (Entry& entry : running_) {
    if (entry.rows > 0 && entry.rows_with_logits() == 0) order_.push_back(&entry);
  }
  if (across != nullptr) order_.push_back(across);
  for (Entry& entry : running_) {
    if (entry.rows > 0 && entry.rows_with_logits() == entry.rows) order_.push_back(&entry);
  }
  pieces_.clear();
  int64_t rows_of_logits = 0;
  for (Entry* entry : order_) {
    pieces_.push_back(
        {&entry->text, std::span(entry->tokens).subspan(entry->text.length(), entry->rows), entry->size()});
    rows_of_logits += entry->rows_with_logits();
  }
  return rows_of_logits;
}

void Scheduler::Steps::forget_cache() {
  kept_.clear();
  for (Entry& entry : running_) {
    entry.drop_drafts();
    batch.pages().cut(entry.text, 0);
    batch.pages().cut(entry.before_drafts, 0);
  }
}

void Scheduler::Steps::keep_for_later(Entry& entry, bool has_read_prompt) {
  constexpr int64_t plenty = 8;
  if (keeps_snapshots_ && snapshot_is_due(entry, batch.snapshots() >= plenty))
    kept_.keep(entry.text, entry.text.length());
  // The next turn of a chat may not repeat this answer, which the window will have moved on to.
  if (has_read_prompt && batch.has_windows() && !batch.is_recurrent())
    kept_.keep(entry.text, entry.prompt_size);
}

// Recurrent state goes back to before the step, and the next one computes the right drafts again.
void Scheduler::Steps::take_back(Entry& entry, int64_t length) {
  if (!batch.is_recurrent() || length == entry.text.length()) return batch.pages().cut(entry.text, length);
  batch.pages().cut(entry.text, 0);
  std::swap(entry.text, entry.before_drafts);
}

// The text has the step's rows by now, drafts and all.
void Scheduler::Steps::deliver(Entry& entry, std::span<const float> logits) {
  const int64_t computed = entry.text.length();
  const bool was_in_prompt = computed - entry.rows < entry.prompt_size;
  entry.ending.drafted += entry.drafts;
  entry.drop_drafts();
  if (was_in_prompt) entry.job->note_progress(std::min(computed, entry.prompt_size));
  keep_for_later(entry, was_in_prompt && computed >= entry.prompt_size);
  for (; !logits.empty(); logits = logits.subspan(batch.vocab())) {
    const std::span<const float> row = logits.first(batch.vocab());
    const int64_t position = entry.next_logits++;
    if (entry.wants_prompt_logits && position < entry.prompt_size)
      entry.job->take_prompt_logits(position, row);
    if (position + 1 < entry.size()) continue;
    if (entry.size() == batch.context()) return end(entry, Job::Reason::context);
    const std::optional<int32_t> token = entry.job->choose(entry.tokens, row);
    const bool was_drafted = token && position + 1 < computed && entry.text.tokens[position + 1] == *token;
    if (!was_drafted) take_back(entry, position + 1);
    if (!token) return end(entry, Job::Reason::done);
    batch.check_tokens({&*token, 1});
    entry.tokens.push_back(*token);
    entry.ending.accepted += was_drafted ? 1 : 0;
    if (entry.size() == batch.context()) return end(entry, Job::Reason::context);
    if (!was_drafted) return;
  }
}

void Scheduler::Steps::compute() {
  const int64_t rows_of_logits = line_up();
  if (pieces_.empty()) return;
  std::optional<std::span<const float>> logits;
  try {
    logits = batch.run(pieces_, rows_of_logits);
  } catch (...) {
    for (Entry* entry : order_) end(*entry, Job::Reason::failed);
    return;
  }
  if (!logits) return forget_cache();

  int64_t rows = 0;
  for (Entry* entry : order_) {
    rows += entry->rows;
    const int64_t count = std::max<int64_t>(entry->text.length() - entry->next_logits, 0) * batch.vocab();
    try {
      deliver(*entry, logits->first(count));
      batch.pages().cut(entry->before_drafts, 0);
    } catch (...) {
      end(*entry, Job::Reason::failed);
    }
    logits = logits->subspan(count);
  }
  budget_.note(rows, batch.seconds_of_last_run());
  totals.rows += rows;
  ++totals.steps;
}

void Scheduler::Steps::step() {
  if (jobs() == 0) return;
  try {
    batch.load_weights();
  } catch (...) {
    running_.splice(running_.end(), waiting_);
    for (Entry& entry : running_) end(entry, Job::Reason::failed);
    return remove_ended();
  }
  follow_regimes();
  admit();
  share_out_rows();
  find_pages();
  for (Entry& entry : running_) {
    if (entry.drafts > 0 && batch.is_recurrent()) save_before_drafts(entry);
  }
  compute();
  remove_ended();
}

Scheduler::Scheduler(Engine& engine, const SchedulerOptions& options)
    : steps_(std::make_unique<Steps>(engine, options)) {}
Scheduler::~Scheduler() = default;

int64_t Scheduler::context() const { return steps_->batch.context(); }
int64_t Scheduler::vocab() const { return steps_->batch.vocab(); }
Session& Scheduler::session() { return steps_->batch.session(); }
const TextBatch& Scheduler::batch() const { return steps_->batch; }
void Scheduler::load_weights() { steps_->batch.load_weights(); }
void Scheduler::submit(std::shared_ptr<Job> job) { steps_->submit(std::move(job)); }
void Scheduler::cancel(const Job& job) { steps_->cancel(job); }
int64_t Scheduler::jobs() const { return steps_->jobs(); }
int64_t Scheduler::waiting() const { return steps_->waiting(); }
void Scheduler::set_others_wait(bool wait) { steps_->others_wait = wait; }
const Scheduler::Totals& Scheduler::totals() const { return steps_->totals; }

bool Scheduler::step() {
  steps_->step();
  return jobs() > 0;
}

}  // namespace ck
