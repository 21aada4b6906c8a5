#include "runtime/weight_loader.hpp"

#include <algorithm>
#include <atomic>
#include <exception>
#include <memory>
#include <mutex>
#include <vector>

#include "ops/abi_node.hpp"
#include "runtime/pages.hpp"
#include "support/arithmetic.hpp"
#include "support/progress.hpp"

namespace ck {
namespace {

// Rows pass through a buffer that stays in cache, so the original is never in memory whole.
constexpr int64_t bytes_per_read = 256 << 10;
// A row of a stack is a whole matrix. Then not every thread can have a buffer.
constexpr int64_t max_staging_bytes = 64 << 20;
// For less than a page, and for a weight that is loaded alone, which may be small and slow to make.
constexpr int64_t short_stretch = 32 << 10;

// Threads that meet in a new huge page each have the system zero one, and all but one are thrown away. So a
// thread takes whole pages, and several if there are enough, as its last band reaches into the next one's.
int64_t stretch_for(std::span<const WeightToLoad> weights, int threads) {
  constexpr int64_t stretches_per_thread = 4;
  constexpr int64_t most_pages = 8;
  const int64_t pages = (weights.back().end() - weights.front().offset) / Pages::huge_bytes;
  if (pages == 0) return short_stretch;
  return std::clamp<int64_t>(pages / (threads * stretches_per_thread), 1, most_pages) * Pages::huge_bytes;
}

/// A weight as the bands that its layout packs. Without a layout, each row is one.
class WeightBands {
 public:
  explicit WeightBands(const WeightToLoad& weight)
      : operand_(weight.resident->operand),
        layout_(weight.resident->layout),
        offset_(weight.offset),
        row_bytes_(operand_.bytes() / rows()),
        band_rows_(layout_ == nullptr ? 1 : std::min(layout_->band_rows, rows())),
        band_bytes_(stored_bytes(first_rows(band_rows_), layout_)),
        rows_per_read_(round_up(ceil_div(bytes_per_read, row_bytes_), band_rows_)) {}

  int64_t staging_bytes() const { return layout_ == nullptr ? 0 : rows_per_read_ * row_bytes_; }

  /// Loads the bands that start from `begin` up to `end` of the arena.
  void load(const RowReader& read, std::byte* arena, int64_t begin, int64_t end, std::byte* staging) const {
    Operand band = operand_;
    const int64_t end_row = first_row_from(end);
    for (int64_t first = first_row_from(begin); first < end_row; first += rows_per_read_) {
      const int64_t count = std::min(rows_per_read_, end_row - first);
      std::byte* const target = arena + offset_ + first / band_rows_ * band_bytes_;
      read(first, count, layout_ == nullptr ? target : staging);
      for (int64_t row = 0; layout_ != nullptr && row < count; row += band_rows_) {
        band.shape[0] = std::min(band_rows_, count - row);
        const ck_tensor tensor = to_abi(band, staging + row * row_bytes_);
        layout_->pack(&tensor, target + row / band_rows_ * band_bytes_);
      }
    }
  }

 private:
  int64_t rows() const { return operand_.shape[0]; }

  Operand first_rows(int64_t count) const {
    Operand band = operand_;
    band.shape[0] = count;
    return band;
  }

  int64_t first_row_from(int64_t place) const {
    return std::min(ceil_div(std::max<int64_t>(place - offset_, 0), band_bytes_) * band_rows_, rows());
  }

  const Operand& operand_;
  const ck_layout* layout_;
  int64_t offset_;
  int64_t row_bytes_;
  int64_t band_rows_;
  int64_t band_bytes_;
  int64_t rows_per_read_;
};

/// Neighbouring weights that are open at once. Workers take stretches of their part of the arena in order,
/// whichever weights lie there, and so wait for each other only at its end.
class WeightGroup {
 public:
  WeightGroup(const WeightSource& source, std::span<const WeightToLoad> weights, std::byte* arena,
              int64_t stretch)
      : weights_(weights), arena_(arena), stretch_(stretch), next_(weights[0].offset / stretch * stretch) {
    for (const WeightToLoad& weight : weights) {
      readers_.push_back(source.open(*weight.buffer, weight.resident->operand.shape));
      staging_bytes_ = std::max(staging_bytes_, bands_.emplace_back(weight).staging_bytes());
    }
  }

  void load(const Workers& workers, int threads, Progress& progress, const auto& keep) {
    const int64_t each = round_up(staging_bytes_ + 1, MemoryPlan::alignment);
    const int64_t most = std::min<int64_t>(ceil_div(end() - next_, stretch_), threads);
    const int64_t takers = std::clamp<int64_t>(max_staging_bytes / each, 1, most);
    const auto staging = std::make_unique_for_overwrite<std::byte[]>(takers * each);
    // The handlers of progress and of interruption are those of the calling thread.
    const auto work = [&](int worker) {
      if (worker < takers) take_stretches(staging.get() + worker * each, worker == 0 ? &progress : nullptr);
    };
    takers == 1 ? work(0) : workers.run(work);
    std::ranges::for_each(whole_before(failure_ ? failed_at_ : end()), keep);
    if (failure_) std::rethrow_exception(failure_);
    progress.update(end());
  }

 private:
  int64_t end() const { return weights_.back().end(); }

  std::span<const WeightToLoad> whole_before(int64_t place) const {
    return {weights_.begin(), std::ranges::upper_bound(weights_, place, {}, &WeightToLoad::end)};
  }

  void take_stretches(std::byte* staging, Progress* progress) {
    for (int64_t begin = 0; (begin = next_.fetch_add(stretch_)) < end();) {
      int64_t reached = begin;
      try {
        load_stretch(begin, std::min(begin + stretch_, end()), staging);
        reached += stretch_;
        if (progress == nullptr) continue;
        const size_t whole = whole_before(reached).size();
        progress->update(whole < weights_.size() ? weights_[whole].offset : end());
      } catch (...) {
        stop_at(reached, std::current_exception());
      }
    }
  }

  void load_stretch(int64_t begin, int64_t end, std::byte* staging) const {
    for (size_t i = whole_before(begin).size(); i < weights_.size() && weights_[i].offset < end; ++i)
      bands_[i].load(readers_[i], arena_, begin, end, staging);
  }

  /// All earlier stretches have been taken, and will be finished. So the first failure is always the same.
  void stop_at(int64_t place, std::exception_ptr failure) {
    const std::lock_guard lock(mutex_);
    next_ = end();
    if (failure_ && failed_at_ < place) return;
    failure_ = std::move(failure);
    failed_at_ = place;
  }

  std::span<const WeightToLoad> weights_;
  std::vector<WeightBands> bands_;
  std::vector<RowReader> readers_;
  int64_t staging_bytes_ = 0;
  std::byte* arena_;
  int64_t stretch_;
  std::atomic<int64_t> next_;
  std::mutex mutex_;
  std::exception_ptr failure_;
  int64_t failed_at_ = 0;
};

}  // namespace

void load_weights(const WeightSource& source, std::span<const WeightToLoad> weights, std::byte* arena,
                  const Workers& workers, const std::function<void(const WeightToLoad&)>& keep) {
  // One that needs memory of its own is loaded alone, so that it does not hold that for long.
  const auto needs_memory = [&](const WeightToLoad& weight) {
    return !source.reads_in_place(*weight.buffer) || WeightBands(weight).staging_bytes() > Pages::huge_bytes;
  };
  Progress progress("Loading weights", weights.back().end(), Progress::Unit::bytes);
  while (!weights.empty()) {
    const size_t together = std::ranges::find_if(weights, needs_memory) - weights.begin();
    const auto group = weights.first(std::max<size_t>(together, 1));
    const int64_t stretch = together == 0 ? short_stretch : stretch_for(group, workers.count());
    const int threads = together > 0 && stretch == short_stretch ? 1 : workers.count();
    WeightGroup(source, group, arena, stretch).load(workers, threads, progress, keep);
    weights = weights.subspan(group.size());
  }
}

}  // namespace ck
