#include "generate/snapshot_places.hpp"

#include <algorithm>

#include "runtime/snapshots.hpp"

namespace ck {
namespace {

// Texts that part within so many tokens share a snapshot.
constexpr int64_t stop_spacing = 16;

}  // namespace

// The earliest of several close partings serves them all.
void plan_stops(ScheduledJob& entry, std::vector<int64_t> partings) {
  entry.stops.clear();
  entry.last_snapshot = entry.text.length();
  const int64_t tail = entry.prompt_will_grow ? entry.prompt_size : start_of_tail(entry.prompt_size);
  std::ranges::sort(partings);
  int64_t last = entry.last_snapshot;
  for (const int64_t parting : partings) {
    if (parting < tail && parting - last >= stop_spacing) last = entry.stops.emplace_back(parting);
  }
  if (tail - last >= (entry.prompt_will_grow ? 1 : least_snapshot_gain)) entry.stops.push_back(tail);
}

int64_t stop_near(ScheduledJob& entry, int64_t length) {
  const auto next = std::ranges::upper_bound(entry.stops, length);
  if (next != entry.stops.begin() && length - next[-1] < stop_spacing) return next[-1];
  if (length - entry.last_snapshot < stop_spacing) return 0;
  return *entry.stops.insert(next, length);
}

// Those that nothing asked for halve the rest of the prompt, as a question follows its document.
bool snapshot_is_due(ScheduledJob& entry, bool has_plenty) {
  const int64_t length = entry.text.length();
  const int64_t rest = entry.prompt_size - length;
  const bool is_due =
      std::ranges::binary_search(entry.stops, length) ||
      (has_plenty && rest > 0 && length - entry.last_snapshot >= std::max(snapshot_interval, rest));
  entry.stops.erase(entry.stops.begin(), std::ranges::upper_bound(entry.stops, length));
  if (is_due) entry.last_snapshot = length;
  return is_due;
}

}  // namespace ck
