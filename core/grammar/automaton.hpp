#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "grammar/code_set.hpp"
#include "grammar/limits.hpp"

namespace ck::grammar {

/// A set of texts, as a deterministic automaton over code points. It starts in state 0. No edge takes a
/// surrogate, and each leads to a state from which a text can be finished.
class Automaton {
 public:
  struct Edge {
    char32_t first, last;
    int32_t target;
  };
  struct Draft {
    std::vector<Edge> edges;  ///< In order.
    bool accepts = false;
  };
  static constexpr int32_t dead = -1;

  Automaton(const std::vector<Draft>& states, Budget& budget);

  static const Automaton& anything();
  static Automaton of_words(std::span<const std::string_view> words, Budget& budget);
  static Automaton of_lengths(int32_t min, int32_t max, Budget& budget);
  /// Numbers the keys that can be reached from `start`. `visit(key, add)` calls `add(first, last, next key)`
  /// for each edge in order, and returns whether the key accepts.
  template <class Key, class Visit>
  static Automaton explore(Key start, Budget& budget, const Visit& visit);

  Automaton intersect(const Automaton& other, Budget& budget) const { return pair(other, true, budget); }
  Automaton subtract(const Automaton& other, Budget& budget) const { return pair(other, false, budget); }
  /// Its texts that do not start with another of them.
  Automaton shortest(Budget& budget) const;
  /// A smaller one, if there is one of a simple kind, whose texts of less than size() characters are the
  /// same.
  std::optional<Automaton> with_tail_looped(Budget& budget) const;

  size_t size() const { return distances_.size(); }
  bool empty() const { return distances_[0] == unbounded; }
  bool is_anything() const;
  /// Whether each start of a text can be finished in infinitely many ways.
  bool is_endless() const;
  bool accepts(std::string_view text) const;
  /// Nothing if there are more than `most`.
  std::optional<std::vector<std::string>> words(size_t most, Budget& budget) const;

  /// The fewest characters that finish a text.
  int32_t distance(int32_t state) const { return distances_[state]; }
  std::span<const Edge> edges(int32_t state) const {
    return {edges_.data() + starts_[state], edges_.data() + starts_[state + 1]};
  }
  /// Those that take `code` or a later one.
  std::span<const Edge> edges_from(int32_t state, char32_t code) const {
    const std::span<const Edge> all = edges(state);
    return {std::ranges::lower_bound(all, code, {}, &Edge::last), all.end()};
  }
  int32_t next(int32_t state, char32_t code) const {
    const std::span<const Edge> rest = edges_from(state, code);
    return !rest.empty() && rest[0].first <= code ? rest[0].target : dead;
  }

 private:
  Automaton pair(const Automaton& other, bool in_other, Budget& budget) const;

  std::vector<Edge> edges_;
  std::vector<uint32_t> starts_;
  std::vector<int32_t> distances_;
};

template <class Key, class Visit>
Automaton Automaton::explore(Key start, Budget& budget, const Visit& visit) {
  std::map<Key, int32_t> numbers{{std::move(start), 0}};
  std::vector<const Key*> keys{&numbers.begin()->first};
  std::vector<Draft> states;
  while (states.size() < keys.size()) {
    const Key& key = *keys[states.size()];
    Draft& state = states.emplace_back();
    state.accepts = visit(key, [&](char32_t first, char32_t last, const Key& next) {
      budget.spend(8);
      const auto [entry, is_new] = numbers.try_emplace(next, static_cast<int32_t>(keys.size()));
      if (is_new) keys.push_back(&entry->first);
      if (keys.size() > max_states) fail("it is too complex: the limit is {} states", max_states);
      state.edges.push_back({first, last, entry->second});
    });
  }
  return {states, budget};
}

}  // namespace ck::grammar
