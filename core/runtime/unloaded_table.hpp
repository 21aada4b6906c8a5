#pragma once

#include <atomic>
#include <exception>

#include "ir/weight_source.hpp"
#include "ops/abi_node.hpp"

namespace ck {

/// Stands behind an argument with CK_TENSOR_UNLOADED, and reads the rows that its kernel asks for.
class UnloadedTable {
 public:
  /// It must stay where it is while the node is in use.
  UnloadedTable(RowReader read, AbiNode& node, size_t arg);

  /// A kernel cannot fail, so it gets zeros for a row that could not be read. This throws the cause, once.
  void check();

 private:
  static void read_row(const ck_tensor* tensor, int64_t row, float* out) noexcept;

  RowReader read_;
  std::atomic<bool> has_failed_ = false;
  std::exception_ptr failure_;
};

}  // namespace ck
