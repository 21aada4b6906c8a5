#pragma once

#include <cstdint>
#include <vector>

namespace ck {

struct Activation;
class GraphBuilder;

/// Adds to each stream what a table holds for the last few tokens, as far as it matches that stream. Its
/// parts are "ngram_table", "ngram_key", "ngram_value", "ngram_conv", and the norms "ngram_key_norm",
/// "ngram_query_norm" and "ngram_conv_norm".
struct Ngrams {
  static constexpr int64_t max_length = 16;
  /// In all layers together.
  static constexpr int64_t max_heads = 1024;

  /// One for each token of the longest n-gram. Where a checkpoint has the parts "ngram_multipliers",
  /// "ngram_offsets" and "ngram_sizes", those hold instead of these three lists.
  std::vector<uint64_t> multipliers;
  /// Each head's rows of the table.
  std::vector<uint64_t> offsets;
  std::vector<uint64_t> sizes;
  int64_t table_rows = 0;
  int64_t head_dim = 0;
  /// Of the table, where it is stored in pieces.
  int64_t shards = 0;
  /// No n-gram reaches back over this token.
  int64_t end_id = 0;
  int64_t taps = 0;

  /// The streams after it.
  Activation add_nodes(GraphBuilder& builder, const Activation& hidden) const;
};

}  // namespace ck
