#include "model/blocks/ngrams.hpp"

#include <algorithm>
#include <span>

#include "formats/stored_tensors.hpp"
#include "model/blocks/builder.hpp"
#include "model/blocks/recurrence.hpp"
#include "support/error.hpp"

namespace ck {
namespace {

/// The stored numbers of a part, or else `usual`.
std::vector<uint64_t> hash_numbers(const GraphBuilder& builder, const char* part,
                                   std::vector<uint64_t> usual) {
  const StoredTensor* tensor = builder.stored_tensor(part);
  if (tensor == nullptr) return usual;
  if (tensor->dtype_name != "I64" || tensor->shape != Shape{std::ssize(usual)}) {
    fail("{}: tensor '{}' must be I64 of shape [{}]", tensor->file->path().string(),
         builder.decoder().parts.at(part).in_layer(builder.layer()), usual.size());
  }
  tensor->file->read(tensor->offset, std::as_writable_bytes(std::span(usual)));
  return usual;
}

Activation look_up_ngrams(const Ngrams& ngrams, GraphBuilder& builder, const std::string& rows) {
  // A graph's numbers are doubles, which would round 64 bits.
  std::vector<double> halves;
  for (const uint64_t multiplier : hash_numbers(builder, "ngram_multipliers", ngrams.multipliers))
    halves.insert(halves.end(),
                  {static_cast<double>(multiplier >> 32U), static_cast<double>(multiplier & 0xFFFFFFFFU)});
  const auto listed = [&](const char* part, const std::vector<uint64_t>& usual) {
    const std::vector<uint64_t> numbers = hash_numbers(builder, part, usual);
    return std::vector<double>(numbers.begin(), numbers.end());
  };
  const std::string table = builder.weight("ngram_table", ".weight",
                                           {{builder.dimension("ngram_rows", ngrams.table_rows)},
                                            {builder.dimension("ngram_head_dim", ngrams.head_dim)}},
                                           {.pieces = ngrams.shards});
  const std::string reach = builder.dimension("ngram_reach", std::ssize(ngrams.multipliers) - 1);
  return builder.node(
      {"ngrams", rows, builder.dimension("ngram_width", std::ssize(ngrams.sizes) * ngrams.head_dim)},
      "ngram_embedding",
      {{"table", table},
       {"ids", names::tokens},
       {"positions", names::positions},
       {"history", add_slots(builder, "ngram_history", {{reach}})}},
      {{"multipliers", halves},
       {"offsets", listed("ngram_offsets", ngrams.offsets)},
       {"sizes", listed("ngram_sizes", ngrams.sizes)},
       {"end_id", ngrams.end_id}});
}

}  // namespace

Activation Ngrams::add_nodes(GraphBuilder& builder, const Activation& hidden) const {
  const Activation found = look_up_ngrams(*this, builder, hidden.rows);
  const Activation keys =
      add_stream_norm(builder, "ngram_key_norm", builder.linear("ngram_key", found, hidden.width, false));
  const Activation value = builder.linear("ngram_value", found, stream_width(builder), false);
  const Activation queries = add_stream_norm(builder, "ngram_query_norm", hidden);
  const Activation matched =
      builder.node({"ngram_matched", hidden.rows, hidden.width}, "match_streams",
                   {{"keys", keys.buffer}, {"queries", queries.buffer}, {"value", value.buffer}});
  const Activation spread =
      add_convolution(builder, "ngram_conv", add_stream_norm(builder, "ngram_conv_norm", matched),
                      {.taps = taps, .activation = "silu", .dilation = std::ssize(multipliers)});
  return builder.binary("ngram_residual", "add", hidden, builder.binary("ngram_sum", "add", matched, spread));
}

}  // namespace ck
