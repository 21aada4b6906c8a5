#include "generate/ngram_drafter.hpp"

#include <algorithm>

namespace ck {
namespace {

constexpr int64_t long_match = 8;
constexpr int64_t longest_match = 16;

}  // namespace

size_t NgramDrafter::kind_of(int64_t strength) {
  constexpr std::array<int64_t, 6> least{2, 3, 4, 6, long_match, longest_match};
  return std::ranges::upper_bound(least, strength) - least.begin();
}

void NgramDrafter::follow(std::span<const TokenId> tokens) {
  if (strength_ > 0) {
    const bool hit = tokens[source_] == tokens.back();
    rates_[kind_of(strength_)].note(hit);
    if (hit && strength_ >= long_match) anchor_ = source_;
    if (hit && strength_ >= longest_match) {
      ++source_;
      return;
    }
  }
  search(tokens);
}

// Of equal matches, the first after the anchor wins, and elsewhere the latest.
void NgramDrafter::search(std::span<const TokenId> tokens) {
  constexpr int64_t anchor_reach = 16;
  constexpr int64_t anchor_bonus = 3;
  const int64_t size = std::ssize(tokens);
  strength_ = 0;
  for (int64_t next = size - 1; next > 0 && strength_ < longest_match; --next) {
    const int64_t most = std::min(next, longest_match);
    int64_t length = 0;
    while (length < most && tokens[next - 1 - length] == tokens[size - 1 - length]) ++length;
    if (length == 0) continue;
    const bool near = anchor_ >= 0 && next > anchor_ && next <= anchor_ + anchor_reach;
    if (near) length += anchor_bonus;
    if (length < strength_ || (length == strength_ && !near)) continue;
    strength_ = length;
    source_ = next;
  }
}

size_t NgramDrafter::draft(std::span<const TokenId> tokens, std::span<TokenId> room, DraftBudget budget) {
  size_t count = 0;
  for (; strength_ > 0 && count < room.size(); ++count) {
    const double right = rates_[kind_of(strength_ + static_cast<int64_t>(count))].value();
    if (!budget.pays(right)) break;
    budget.add(right);
    // A text with a short period runs on into the draft itself.
    const size_t from = source_ + count;
    room[count] = from < tokens.size() ? tokens[from] : room[from - tokens.size()];
  }
  return count;
}

}  // namespace ck
