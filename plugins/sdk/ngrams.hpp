// All of the op ngram_embedding. It waits for memory or for the disk, so backends share it.
#pragma once

#include <ckernel/sparse_ops.h>

#include "sdk/tables.hpp"

namespace ck::sdk {

inline const char* plan_ngrams(const ck_host* /*host*/, const ck_node* node, ck_kernel_plan* plan) {
  plan->stage_items = 1;
  plan->shared_bytes = node->loops[0] * columns(node->args[CK_NGRAM_HISTORY]) * sizeof(uint64_t);
  return nullptr;
}

/// Leaves a hash for each row and each reach in shared scratch.
inline void hash_ngrams(const ck_call* call) {
  const auto* args = call->node->args;
  const double* halves = call->node->attrs[CK_NGRAM_MULTIPLIERS]->list;
  const auto term = [&](int64_t id, int64_t i) {
    const uint64_t multiplier =
        static_cast<uint64_t>(halves[2 * i]) << 32U | static_cast<uint64_t>(halves[2 * i + 1]);
    return static_cast<uint64_t>(id) * multiplier;
  };
  const int64_t end_id = call->node->attrs[CK_NGRAM_END_ID]->integer;
  const int64_t reach = columns(args[CK_NGRAM_HISTORY]);
  const auto* sequences = row<const int32_t>(args[CK_NGRAM_SEQUENCES]);
  auto* hashes = static_cast<uint64_t*>(call->shared);
  for (int64_t t = 0; t < call->node->loops[0]; ++t) {
    float* history = row(args[CK_NGRAM_HISTORY], sequences == nullptr ? 0 : sequences[t]);
    const int64_t id = row<const int32_t>(args[CK_NGRAM_IDS])[t];
    if (row<const int32_t>(args[CK_NGRAM_POSITIONS])[t] == 0)
      std::fill_n(history, reach, static_cast<float>(end_id));
    uint64_t hash = term(id, 0);
    for (int64_t i = 0; i < reach; ++i) {
      hash ^= term(static_cast<int64_t>(history[i]), i + 1);
      *hashes++ = hash;
    }
    std::copy_backward(history, history + reach - 1, history + reach);
    std::fill_n(history, id == end_id ? reach : 1, static_cast<float>(id));
  }
}

inline void look_up_ngrams(const ck_call* call) {
  const auto* args = call->node->args;
  const auto* attrs = call->node->attrs;
  const int64_t reach = columns(args[CK_NGRAM_HISTORY]);
  const auto* hashes = static_cast<const uint64_t*>(call->shared);
  for (int64_t t = call->begin[0]; t < call->end[0]; ++t) {
    for (int64_t head = call->begin[1]; head < call->end[1]; ++head) {
      const uint64_t hash = hashes[t * reach + head * reach / call->node->loops[1]];
      const auto size = static_cast<uint64_t>(attrs[CK_NGRAM_SIZES]->list[head]);
      const int64_t index =
          static_cast<int64_t>(attrs[CK_NGRAM_OFFSETS]->list[head]) + static_cast<int64_t>(hash % size);
      float* out = row(args[CK_NGRAM_OUT], t) + head * columns(args[CK_NGRAM_TABLE]);
      read_table_row(args[CK_NGRAM_TABLE], index, out);
    }
  }
}

inline constexpr auto takes_ngrams = takes<(floats | quantized), int32, int32, fp32, fp32, int32>;
inline constexpr ck_kernel ngram_kernel{.attr_count = 4,
                                        .plan = plan_ngrams,
                                        .stage = hash_ngrams,
                                        .run = look_up_ngrams,
                                        .flags = CK_KERNEL_BATCH_INVARIANT | CK_KERNEL_READS_ROWS};

}  // namespace ck::sdk
