// What a graph must be to run over a text: from `tokens`, `positions` and maybe `lengths` to `logits`.
#pragma once

#include <vector>

#include "ops/registry.hpp"

namespace ck {

inline constexpr const char* not_a_decoder = "the graph is not a text model";
/// An input: for each row, the length of its prompt, or past that of its text so far.
inline constexpr const char* lengths_input = "lengths";

/// Whether a text model's input of this name is filled from the text.
bool comes_from_text(std::string_view input);

/// `wanted` if the graph's window allows it, or for 0 that whole window.
int64_t context_for(const Graph& graph, int64_t wanted);
/// The width of the logits. Fails unless the graph is a text model.
int64_t vocab_of(const Graph& graph);
/// The first token that some node has no row for.
int64_t token_limit_of(const Graph& graph, const OpRegistry& ops);

/// A model may compute all of a text differently once that is longer than a limit, as LongRoPE does. The
/// lengths between two limits are one regime.
class LengthRegimes {
 public:
  /// Fails if a node reads the lengths, but its op states no limit.
  LengthRegimes(const Graph& graph, const OpRegistry& ops);

  bool reads_lengths() const { return !limits_.empty(); }
  /// The count of limits below it.
  int64_t of(int64_t length) const;
  /// The greatest length of the same regime.
  int64_t longest_like(int64_t length) const;

 private:
  /// In rising order.
  std::vector<int64_t> limits_;
};

}  // namespace ck
