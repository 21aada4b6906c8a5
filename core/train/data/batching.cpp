#include "train/data/batching.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <numeric>

#include "support/arithmetic.hpp"
#include "support/split_mix.hpp"

namespace ck {
namespace {

/// A call passes over all weights and gradients, which takes about as long as this many tokens do.
constexpr int64_t call_overhead = 32;
/// Longer batches take more memory and are hardly faster.
constexpr int64_t ample_tokens = 1024;
constexpr int64_t finest_grain = 16;
constexpr int64_t lengths_in_a_doubling = 4;

/// The samples of one batch.
struct Group {
  std::vector<size_t> members;
  int64_t tokens = 0;
};

/// The longest sample goes first, and each goes where it leaves the least room. A group has room for `room`
/// tokens, or for its first sample if that is longer.
std::vector<Group> assign(std::span<const Sample> samples, int64_t room, const BatchLengths& lengths) {
  std::vector<size_t> order(samples.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t i) { return std::pair(-samples[i].size(), i); });
  std::vector<Group> groups;
  std::multimap<int64_t, size_t> by_room;
  for (const size_t i : order) {
    const int64_t size = samples[i].size();
    auto best = by_room.lower_bound(size);
    if (best == by_room.end()) {
      best = by_room.emplace(std::max(room, lengths.holding(size)), groups.size());
      groups.emplace_back();
    }
    groups[best->second].members.push_back(i);
    groups[best->second].tokens += size;
    by_room.emplace(best->first - size, best->second);
    by_room.erase(best);
  }
  return groups;
}

/// That of the slowest rank, in tokens.
int64_t time_of(std::span<const Group> groups, const BatchLengths& lengths, int ranks) {
  std::vector<int64_t> times(ranks);
  for (size_t i = 0; i < groups.size(); ++i)
    times[i % ranks] += lengths.holding(groups[i].tokens) + call_overhead;
  return std::ranges::max(times);
}

// Less room than the usual one can spread the work over the ranks, or leave less padding.
std::vector<Group> quickest_groups(std::span<const Sample> samples, const BatchLengths& lengths, int ranks) {
  std::vector<Group> best;
  for (int64_t room = 0; room < lengths.usual();) {
    room = std::min(lengths.holding(room + 1), lengths.usual());
    std::vector<Group> groups = assign(samples, room, lengths);
    groups.resize(round_up(std::ssize(groups), ranks));
    if (best.empty() || time_of(groups, lengths, ranks) < time_of(best, lengths, ranks))
      best = std::move(groups);
  }
  return best;
}

}  // namespace

BatchLengths::BatchLengths(int64_t longest, int64_t count)
    : longest_(std::max<int64_t>(longest, 1)), usual_(std::min(longest_ * count, ample_tokens)) {}

BatchLengths BatchLengths::only(int64_t tokens) {
  BatchLengths lengths(tokens, 1);
  lengths.usual_ = tokens;
  lengths.is_fixed_ = true;
  return lengths;
}

int64_t BatchLengths::holding(int64_t tokens) const {
  if (tokens > most()) fail("a sequence of {} tokens does not fit a batch of {}", tokens, most());
  if (is_fixed_) return usual_;
  if (tokens > 0 && tokens % longest_ == 0) return tokens;  // Windows of text need no padding.
  const auto doubling = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(tokens)));
  const int64_t grain = std::max(finest_grain, doubling / lengths_in_a_doubling);
  return std::min(round_up(std::max<int64_t>(tokens, 1), grain), most());
}

std::vector<Batch> fill_batches(std::span<const Sample> samples, const BatchLengths& lengths, int ranks) {
  std::vector<Batch> batches;
  for (const Group& group : quickest_groups(samples, lengths, ranks)) {
    Batch& batch = batches.emplace_back();
    for (const size_t i : group.members) {
      const Sample& sample = samples[i];
      batch.tokens.insert(batch.tokens.end(), sample.tokens.begin(), sample.tokens.end());
      batch.labels.insert(batch.labels.end(), sample.labels.begin(), sample.labels.end());
      for (int32_t position = 0; position < sample.size(); ++position) {
        batch.positions.push_back(position);
        batch.keys.push_back(static_cast<int32_t>(split_mix(sample.key, position)));
      }
    }
    const int64_t tokens = lengths.holding(group.tokens);
    batch.tokens.resize(tokens);
    batch.positions.resize(tokens);
    batch.keys.resize(tokens);
    batch.labels.resize(tokens, Batch::no_label);
  }
  return batches;
}

}  // namespace ck
