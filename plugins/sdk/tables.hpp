// For kernels with CK_KERNEL_READS_ROWS, whose table the host may have left in its file.
#pragma once

#include <ckernel/ops.h>

#include "sdk/kernel.hpp"

namespace ck::sdk {

inline bool is_unloaded(const ck_tensor* table) { return (table->flags & CK_TENSOR_UNLOADED) != 0; }

/// Of a table that is row-major or unloaded.
inline void read_table_row(const ck_tensor* table, int64_t index, float* out) {
  if (is_unloaded(table)) return table->read_row(table, index, out);
  for_each_in_row(table, index, [out](int64_t column, float value) { out[column] = value; });
}

/// The `run` of "embedding", given one for a table that is in memory.
template <void (*run_loaded)(const ck_call*)>
void look_up_with(const ck_call* call) {
  const auto* args = call->node->args;
  const ck_tensor* table = args[CK_EMBEDDING_TABLE];
  if (!is_unloaded(table)) return run_loaded(call);
  for (int64_t t = call->begin[0]; t < call->end[0]; ++t)
    table->read_row(table, row<const int32_t>(args[CK_EMBEDDING_IDS])[t], row(args[CK_EMBEDDING_OUT], t));
}

}  // namespace ck::sdk
