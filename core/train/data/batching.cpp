#include "train/data/batching.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <numeric>

#include "support/arithmetic.hpp"

namespace ck {
namespace {

/// A call passes over all weights and gradients, which takes about as long as this many tokens do.
constexpr int64_t call_overhead = 32;

/// The samples of each batch: the longest goes first, and each goes where it leaves the least room.
std::vector<std::vector<size_t>> assign(std::span<const int64_t> sizes, int64_t tokens, int ranks) {
  std::vector<size_t> order(sizes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t i) { return std::pair(-sizes[i], i); });
  std::vector<std::vector<size_t>> batches;
  std::multimap<int64_t, size_t> by_room;
  for (const size_t i : order) {
    if (sizes[i] > tokens) fail("a sequence of {} tokens does not fit a batch of {}", sizes[i], tokens);
    auto best = by_room.lower_bound(sizes[i]);
    if (best == by_room.end()) {
      best = by_room.emplace(tokens, batches.size());
      batches.emplace_back();
    }
    batches[best->second].push_back(i);
    by_room.emplace(best->first - sizes[i], best->second);
    by_room.erase(best);
  }
  batches.resize(round_up(std::ssize(batches), ranks));
  return batches;
}

}  // namespace

std::vector<Batch> fill_batches(std::span<const Sample> samples, int64_t tokens, int ranks) {
  std::vector<int64_t> sizes;
  for (const Sample& sample : samples) sizes.push_back(sample.size());
  std::vector<Batch> batches;
  for (const std::vector<size_t>& members : assign(sizes, tokens, ranks)) {
    Batch& batch = batches.emplace_back();
    for (const size_t i : members) {
      batch.tokens.insert(batch.tokens.end(), samples[i].tokens.begin(), samples[i].tokens.end());
      batch.labels.insert(batch.labels.end(), samples[i].labels.begin(), samples[i].labels.end());
      for (int32_t position = 0; position < sizes[i]; ++position) batch.positions.push_back(position);
    }
    batch.tokens.resize(tokens);
    batch.positions.resize(tokens);
    batch.labels.resize(tokens, Batch::no_label);
  }
  return batches;
}

BatchSize choose_batch_size(std::span<const std::vector<int64_t>> steps, int64_t least, int64_t most,
                            int ranks) {
  int64_t used = 0;
  for (const std::vector<int64_t>& sizes : steps) used = std::accumulate(sizes.begin(), sizes.end(), used);
  BatchSize best;
  int64_t best_cost = std::numeric_limits<int64_t>::max();
  // Multiples of `least` suit windows of text, and the steps between them suit records.
  for (int64_t tokens = least; tokens <= most;
       tokens = std::min(tokens + 1 + tokens / 64, round_up(tokens + 1, least))) {
    int64_t calls = 0;
    for (const std::vector<int64_t>& sizes : steps) calls += std::ssize(assign(sizes, tokens, ranks));
    if (const int64_t cost = calls * (tokens + call_overhead); cost < best_cost) {
      best_cost = cost;
      best = {tokens, static_cast<double>(used) / static_cast<double>(calls * tokens)};
    }
  }
  return best;
}

}  // namespace ck
