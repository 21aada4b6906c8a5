// Reads and makes nodes of "tensor_op". <ckernel/tensor_op.h> says what it computes.
#pragma once

#include <array>
#include <span>

#include <ckernel/tensor_op.h>

#include "ops/instance.hpp"

namespace ck {

inline constexpr const char* tensor_op_name = "tensor_op";
/// The letter of the op's one loop.
inline constexpr char shared_loop = 's';

/// One id of a tensor operation.
struct TensorIndex {
  int64_t id = 0;
  int64_t size = 0;
  /// For each argument, in elements. 0 where it lacks the id.
  std::array<int64_t, CK_TENSOR_OP_BIAS + 1> strides{};

  bool is_summed() const { return strides[CK_TENSOR_OP_OUT] == 0; }
};

/// The id of each axis of an argument.
std::vector<int64_t> ids_of(const OpInstance& op, size_t arg);
/// The ids of `out` in their order, and then those that are summed.
std::vector<TensorIndex> indices_of(const OpInstance& op);

/// A buffer, and the ids of its axes.
struct IndexedBuffer {
  std::string name;
  std::vector<int64_t> ids;
};

/// A node with one or two inputs. `main` is a word such as "contract".
Node tensor_op_node(std::string name, std::string main, std::span<const IndexedBuffer> inputs,
                    const IndexedBuffer& out);

}  // namespace ck
