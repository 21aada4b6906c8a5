#include "grammar/cost_tables.hpp"

#include <array>
#include <memory>

namespace ck::grammar {
namespace {

constexpr size_t max_table_bytes = 8'000'000;
static_assert(max_states + TokenTrie::max_depth < prohibitive);

/// An automaton that looks ASCII up.
class QuickAutomaton {
 public:
  explicit QuickAutomaton(const Automaton& automaton) : automaton_(&automaton), rows_(automaton.size()) {}

  int32_t next(int32_t state, char32_t code) {
    if (code >= ascii) return automaton_->next(state, code);
    std::unique_ptr<Row>& row = rows_[state];
    if (!row) {
      row = std::make_unique<Row>();
      row->fill(Automaton::dead);
      for (const auto [first, last, target] : automaton_->edges(state)) {
        for (char32_t taken = first; taken <= last && taken < ascii; ++taken) (*row)[taken] = target;
      }
      ++filled_;
    }
    return (*row)[code];
  }

  int64_t steps() const { return std::ssize(rows_) / 8 + 16 * filled_; }

 private:
  static constexpr char32_t ascii = 128;
  using Row = std::array<int32_t, ascii>;

  const Automaton* automaton_;
  std::vector<std::unique_ptr<Row>> rows_;
  int64_t filled_ = 0;
};

}  // namespace

const CostTable& CostTables::find(const Spellings& spellings, const Text& text, int32_t state) {
  const std::tuple key{&spellings, text.automaton.get(), text.escapes, state};
  if (const auto known = tables_.find(key); known != tables_.end()) return known->second;
  if (tables_.size() * spellings.lengths.size() * sizeof(uint16_t) > max_table_bytes) tables_.clear();
  return tables_[key] = make(spellings, text, state);
}

CostTable CostTables::make(const Spellings& spellings, const Text& text, int32_t start) {
  struct Progress {
    int32_t state;
    uint16_t length;
    bool could_end;
  };
  const Automaton& automaton = *text.automaton;
  const TokenTrie& trie = spellings.plain;
  QuickAutomaton quick(automaton);
  CostTable table{Costs(spellings.lengths.size(), prohibitive)};
  std::vector<Progress> path(TokenTrie::max_depth + 1, {start, 0, false});
  int64_t visited = 0;
  for (uint32_t i = 0; i < trie.size(); ++visited) {
    const TokenTrie::Node& node = trie[i];
    Progress at = path[node.depth];
    if (node.code != 0) {
      at.state = quick.next(at.state, node.code);
      if (at.state == Automaton::dead) {
        if (at.could_end) {
          const std::span<const TokenId> below = trie.tokens(i, node.end);
          table.leaving.insert(table.leaving.end(), below.begin(), below.end());
        }
        i = node.end;
        continue;
      }
      ++at.length;
      at.could_end |= text.escapes == Text::Escapes::none && automaton.distance(at.state) == 0;
      const int32_t cost = at.length + automaton.distance(at.state) - automaton.distance(start);
      for (const TokenId id : trie.tokens(i, i + 1)) table.costs[id] = static_cast<uint16_t>(cost);
    }
    path[node.depth + 1] = at;
    ++i;
  }
  steps_ += visited / 2 + quick.steps() + std::ssize(table.costs) / 64;
  return table;
}

}  // namespace ck::grammar
