#pragma once

#include <cstdint>
#include <map>
#include <tuple>
#include <vector>

#include "grammar/text.hpp"
#include "grammar/token_index.hpp"

namespace ck::grammar {

/// What the plain tokens do in one state of a Text. It holds whatever the text's length is.
struct CostTable {
  /// A token's characters, plus how much further it leaves the text from an end.
  Costs costs;
  /// The tokens within which an unescaped text could end, and that it does not take whole.
  std::vector<TokenId> leaving;
};

/// Makes tables when they are needed, and keeps some.
class CostTables {
 public:
  /// Valid until the next call.
  const CostTable& find(const Spellings& spellings, const Text& text, int32_t state);
  /// Counts the work so far, in the parser's steps.
  int64_t steps() const { return steps_; }

 private:
  CostTable make(const Spellings& spellings, const Text& text, int32_t start);

  std::map<std::tuple<const Spellings*, const Automaton*, Text::Escapes, int32_t>, CostTable> tables_;
  int64_t steps_ = 0;
};

}  // namespace ck::grammar
