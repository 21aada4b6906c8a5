// The spec of "tensor_op". <ckernel/tensor_op.h> says what it computes.
#pragma once

#include <array>
#include <span>

#include <ckernel/tensor_op.h>

#include "ops/cases.hpp"
#include "ops/instance.hpp"

namespace ck {

/// In place of an argument's letters: it has any rank, and the attribute `axes_attr(arg)` gives its axes ids.
inline constexpr std::string_view any_axes = "*";
inline std::string axes_attr(const ArgSpec& arg) { return arg.name + "_axes"; }

inline constexpr const char* tensor_op_name = "tensor_op";
/// The letter of the op's one loop.
inline constexpr char shared_loop = 's';

OpSpec tensor_op_spec();
OpCases tensor_op_cases();
void tensor_op_gradient(Differentiation& d);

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
