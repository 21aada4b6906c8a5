// Thompson's construction, and then that of subsets.
#include "grammar/expression.hpp"

#include <algorithm>
#include <map>
#include <utility>

namespace ck::grammar {
namespace {

class Nfa {
 public:
  Nfa(const Expression& expression, Matches matches, Budget& budget) : matches_(matches), budget_(&budget) {
    found_ = add({Kind::character, 0, 0, any_set});
    const int32_t match = compile(expression, found_);
    start_ = add({Kind::choice, match});
    states_[start_].other = add({Kind::character, start_, 0, any_set});
    marks_.resize(states_.size() * rests);
    cut_alphabet();
  }

  Automaton determinize() {
    return Automaton::explore(close({start_ * rests}, true), *budget_,
                              [&](const Subset& subset, auto add_edge) {
                                std::vector<Subset> targets;
                                targets.reserve(examples_.size());
                                for (const char32_t code : examples_)
                                  targets.push_back(close(move(subset, code), false));
                                for (const auto& [range, kind] : alphabet_) {
                                  budget_->spend(1 + targets[kind].size() / 2);
                                  if (!targets[kind].empty())
                                    add_edge(range.first, range.last, targets[kind]);
                                }
                                return std::ranges::binary_search(subset, found_ * rests + anything) ||
                                       std::ranges::binary_search(subset, found_ * rests + nothing);
                              });
  }

 private:
  using Kind = Expression::Kind;
  /// What the rest of the text must be. Python's `$` also matches before a last line break.
  enum Rest { anything, line_break, nothing, rests };
  /// Sorted. Each is a state times `rests`, plus a Rest.
  using Subset = std::vector<int32_t>;
  static constexpr int32_t any_set = 0;

  struct State {
    Kind kind;
    int32_t next = 0;
    int32_t other = 0;  ///< Of a choice.
    int32_t set = 0;    ///< Of a character.
  };

  int32_t add(State state) {
    budget_->spend(8);
    if (states_.size() >= 4 * max_states) fail("it is too complex: the limit is {} states", max_states);
    states_.push_back(state);
    return static_cast<int32_t>(states_.size()) - 1;
  }

  /// Returns the state that matches `expression` and goes on to `next`.
  int32_t compile(const Expression& expression, int32_t next) {
    budget_->spend(2);
    switch (expression.kind) {
      case Kind::sequence:
        for (size_t i = expression.parts.size(); i-- > 0;) next = compile(expression.parts[i], next);
        return next;
      case Kind::choice: {
        int32_t entry = compile(expression.parts[0], next);
        for (size_t i = 1; i < expression.parts.size(); ++i)
          entry = add({Kind::choice, compile(expression.parts[i], next), entry});
        return entry;
      }
      case Kind::repeat:
        return compile_repeat(expression, next);
      case Kind::character:
        return add({Kind::character, next, 0, number_of(expression.codes)});
      default:
        return add({expression.kind, next});
    }
  }

  int32_t compile_repeat(const Expression& repeat, int32_t next) {
    int32_t entry = next;
    if (repeat.max == unbounded) {
      entry = add({Kind::choice, next});
      const int32_t body = compile(repeat.parts[0], entry);
      states_[entry].other = body;
    } else {
      for (int32_t i = repeat.min; i < repeat.max; ++i)
        entry = add({Kind::choice, next, compile(repeat.parts[0], entry)});
    }
    for (int32_t i = 0; i < repeat.min; ++i) entry = compile(repeat.parts[0], entry);
    return entry;
  }

  int32_t number_of(const CodeSet& set) {
    budget_->spend(8 + set.size());
    std::u32string bounds;
    for (const auto [first, last] : set) bounds += {first, last};
    const auto [entry, is_new] = set_numbers_.try_emplace(bounds, static_cast<int32_t>(sets_.size()));
    if (is_new) sets_.push_back(set);
    return entry->second;
  }

  /// Characters that are in the same sets are of one kind, and one example stands for them all.
  void cut_alphabet() {
    std::vector<char32_t> cuts;
    for (const CodeSet& set : sets_) {
      for (const auto [first, last] : set) cuts.insert(cuts.end(), {first, last + 1});
    }
    std::ranges::sort(cuts);
    std::map<std::string, size_t> kinds;
    for (size_t i = 0; i + 1 < cuts.size(); ++i) {
      if (cuts[i] == cuts[i + 1]) continue;
      budget_->spend(8 + sets_.size());
      std::string membership;
      for (const CodeSet& set : sets_) membership += utf8::contains(set, cuts[i]) ? 'y' : 'n';
      const auto [entry, is_new] = kinds.try_emplace(membership, examples_.size());
      if (is_new) examples_.push_back(cuts[i]);
      alphabet_.emplace_back(utf8::Range{cuts[i], cuts[i + 1] - 1}, entry->second);
    }
  }

  Subset move(const Subset& subset, char32_t code) const {
    budget_->spend(4 + subset.size());
    Subset moved;
    for (const int32_t member : subset) {
      const State& state = states_[member / rests];
      if (!utf8::contains(sets_[state.set], code)) continue;
      if (member % rests == anything) moved.push_back(state.next * rests);
      if (member % rests == line_break && code == '\n') moved.push_back(state.next * rests + nothing);
    }
    return moved;
  }

  /// Follows all edges that take no character.
  Subset close(Subset pending, bool at_start) {
    Subset closed;
    ++mark_;
    while (!pending.empty()) {
      const int32_t member = pending.back();
      pending.pop_back();
      if (std::exchange(marks_[member], mark_) == mark_) continue;
      budget_->spend(3);
      if (member == found_ * rests) return {member};
      const State& state = states_[member / rests];
      const int32_t rest = member % rests;
      const int32_t next = state.next * rests;
      if (state.kind == Kind::character) closed.push_back(member);
      if (state.kind == Kind::choice)
        pending.insert(pending.end(), {next + rest, state.other * rests + rest});
      if (state.kind == Kind::start && at_start) pending.push_back(next + rest);
      if (state.kind != Kind::end) continue;
      pending.push_back(next + (rest == anything ? int32_t{nothing} : rest));
      if (rest == anything && matches_ == Matches::possibly) pending.push_back(next + line_break);
    }
    std::ranges::sort(closed);
    return closed;
  }

  Matches matches_;
  Budget* budget_;
  std::vector<State> states_;
  int32_t start_ = 0;
  int32_t found_ = 0;  ///< Takes all that follows a match.
  std::vector<CodeSet> sets_{CodeSet{{0, last_code}}, CodeSet{{'\n', '\n'}}};
  std::map<std::u32string, int32_t> set_numbers_;
  std::vector<std::pair<utf8::Range, size_t>> alphabet_;
  std::vector<char32_t> examples_;
  std::vector<int32_t> marks_;
  int32_t mark_ = 0;
};

}  // namespace

Automaton searching(const Expression& expression, Matches matches, Budget& budget) {
  return Nfa(expression, matches, budget).determinize();
}

}  // namespace ck::grammar
