#include "grammar/automaton.hpp"

#include <utility>

namespace ck::grammar {
namespace {

constexpr utf8::Range scalar_values[] = {{0, 0xD7FF}, {0xE000, last_code}};

constexpr auto same_codes = [](const auto& a, const auto& b) {
  return a.first == b.first && a.last == b.last;
};

std::vector<int32_t> distances_to_an_end(const std::vector<Automaton::Draft>& states, Budget& budget) {
  std::vector<std::vector<int32_t>> sources(states.size());
  std::vector<int32_t> distances(states.size(), unbounded);
  std::vector<int32_t> queue;
  for (int32_t state = 0; state < std::ssize(states); ++state) {
    budget.spend(30 + 4 * states[state].edges.size());
    for (const auto [first, last, target] : states[state].edges) {
      if (first <= scalar_values[0].last || last >= scalar_values[1].first) sources[target].push_back(state);
    }
    if (!states[state].accepts) continue;
    distances[state] = 0;
    queue.push_back(state);
  }
  for (size_t at = 0; at < queue.size(); ++at) {
    for (const int32_t source : sources[queue[at]]) {
      if (distances[source] != unbounded) continue;
      distances[source] = distances[queue[at]] + 1;
      queue.push_back(source);
    }
  }
  return distances;
}

}  // namespace

Automaton::Automaton(const std::vector<Draft>& states, Budget& budget) {
  const std::vector<int32_t> distances = distances_to_an_end(states, budget);
  std::vector<int32_t> numbers(states.size(), dead);
  std::vector<int32_t> kept{0};
  numbers[0] = 0;
  for (size_t at = 0; at < kept.size(); ++at) {
    starts_.push_back(static_cast<uint32_t>(edges_.size()));
    distances_.push_back(distances[kept[at]]);
    for (const Edge& edge : states[kept[at]].edges) {
      for (const utf8::Range range : scalar_values) {
        const char32_t first = std::max(edge.first, range.first);
        const char32_t last = std::min(edge.last, range.last);
        if (first > last || distances[edge.target] == unbounded) continue;
        int32_t& target = numbers[edge.target];
        if (target == dead) {
          target = static_cast<int32_t>(kept.size());
          kept.push_back(edge.target);
        }
        const bool continues = edges_.size() > starts_.back() && edges_.back().last + 1 == first &&
                               edges_.back().target == target;
        if (!continues) edges_.push_back({first, last, target});
        edges_.back().last = last;
      }
    }
  }
  starts_.push_back(static_cast<uint32_t>(edges_.size()));
}

const Automaton& Automaton::anything() {
  static const Automaton automaton = [] {
    Budget budget;
    return of_lengths(0, unbounded, budget);
  }();
  return automaton;
}

Automaton Automaton::of_words(std::span<const std::string_view> words, Budget& budget) {
  // UTF-8 sorts as its code points do, so a word can only share the newest edge of a state.
  std::vector<std::string_view> sorted(words.begin(), words.end());
  std::ranges::sort(sorted);
  std::vector<Draft> states(1);
  for (const std::string_view word : sorted) {
    budget.spend(20 + 4 * word.size());
    int32_t state = 0;
    for (const char32_t code : codes_of(word)) {
      if (states[state].edges.empty() || states[state].edges.back().first != code) {
        budget.spend(16);
        states[state].edges.push_back({code, code, static_cast<int32_t>(states.size())});
        states.emplace_back();
      }
      state = states[state].edges.back().target;
    }
    states[state].accepts = true;
  }
  return {states, budget};
}

Automaton Automaton::of_lengths(int32_t min, int32_t max, Budget& budget) {
  return explore(0, budget, [&](int32_t length, const auto& add) {
    if (length < max) add(0, last_code, max == unbounded ? std::min(length + 1, min) : length + 1);
    return length >= min;
  });
}

Automaton Automaton::pair(const Automaton& other, bool in_other, Budget& budget) const {
  using States = std::pair<int32_t, int32_t>;
  return explore(States{0, 0}, budget, [&](States states, const auto& add) {
    const auto [mine, theirs] = states;
    budget.spend(2 * edges(mine).size());
    for (const auto [first, last, target] : edges(mine)) {
      char32_t from = first;
      for (const Edge& edge : theirs == dead ? std::span<const Edge>() : other.edges_from(theirs, first)) {
        if (edge.first > last) break;
        if (edge.first > from && !in_other) add(from, edge.first - 1, {target, dead});
        add(std::max(from, edge.first), std::min(last, edge.last), {target, edge.target});
        from = edge.last + 1;
      }
      if (from <= last && !in_other) add(from, last, {target, dead});
    }
    return distance(mine) == 0 && (theirs != dead && other.distance(theirs) == 0) == in_other;
  });
}

Automaton Automaton::shortest(Budget& budget) const {
  return explore(0, budget, [&](int32_t state, const auto& add) {
    if (distance(state) == 0) return true;
    for (const auto [first, last, target] : edges(state)) add(first, last, target);
    return false;
  });
}

// A counted class, such as `.{1,500}`, is a chain of states.
std::optional<Automaton> Automaton::with_tail_looped(Budget& budget) const {
  const int32_t last = static_cast<int32_t>(size()) - 1;
  budget.spend(edges_.size());
  for (int32_t state = 0; state <= last; ++state) {
    if (std::ranges::any_of(edges(state), [&](Edge edge) { return edge.target != state + 1; }))
      return std::nullopt;
  }
  int32_t loop = last;
  while (loop > 0 && distance(loop - 1) == 0 &&
         std::ranges::equal(edges(loop - 1), edges(last - 1), same_codes))
    --loop;
  if (loop == last) return std::nullopt;
  return explore(0, budget, [&](int32_t state, const auto& add) {
    for (const Edge& edge : edges(state)) add(edge.first, edge.last, std::min(edge.target, loop));
    return distance(state) == 0;
  });
}

bool Automaton::is_anything() const {
  for (int32_t state = 0; state < std::ssize(distances_); ++state) {
    if (distance(state) != 0 || !std::ranges::equal(edges(state), scalar_values, same_codes)) return false;
  }
  return true;
}

bool Automaton::is_endless() const { return std::ranges::adjacent_find(starts_) == starts_.end(); }

bool Automaton::accepts(std::string_view text) const {
  int32_t state = 0;
  for (const char32_t code : codes_of(text)) {
    state = next(state, code);
    if (state == dead) return false;
  }
  return distance(state) == 0;
}

std::optional<std::vector<std::string>> Automaton::words(size_t most, Budget& budget) const {
  std::vector<std::string> found;
  std::vector<std::pair<std::string, int32_t>> begun{{"", 0}};
  while (!begun.empty()) {
    const auto [start, state] = std::move(begun.back());
    begun.pop_back();
    if (distance(state) == 0) found.push_back(start);
    for (const auto [first, last, target] : edges(state)) {
      for (char32_t code = first; code <= last; ++code) {
        budget.spend(16 + start.size() / 4);
        begun.emplace_back(start + utf8_of(code), target);
        if (found.size() + begun.size() > most) return std::nullopt;
      }
    }
  }
  return found;
}

}  // namespace ck::grammar
