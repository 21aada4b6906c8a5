#include "plan/tensor_loops.hpp"

#include <algorithm>

#include "support/error.hpp"

namespace ck {
namespace {

using loops::Dimension;
using loops::DimType;
using loops::ExecType;

static_assert(static_cast<int>(DimType::c) == CK_DIM_C && static_cast<int>(DimType::m) == CK_DIM_M &&
              static_cast<int>(DimType::n) == CK_DIM_N && static_cast<int>(DimType::k) == CK_DIM_K);

int to_abi(ExecType exec_type) {
  if (exec_type == ExecType::undefined) fail("a loop's execution type is undefined");
  return exec_type == ExecType::shared ? CK_EXEC_SHARED
         : exec_type == ExecType::seq  ? CK_EXEC_SEQ
                                       : CK_EXEC_PRIM;
}

DimType type_in_product(const TensorIndex& index) {
  if (index.strides[CK_TENSOR_OP_IN0] == 0) return DimType::n;
  return index.strides[CK_TENSOR_OP_IN1] == 0 ? DimType::m : DimType::c;
}

}  // namespace

loops::Dimensions dimensions_of(const OpInstance& op) {
  const std::vector<TensorIndex> indices = indices_of(op);
  const bool is_product =
      op.operands[CK_TENSOR_OP_IN1] && std::ranges::any_of(indices, [](const TensorIndex& index) {
        return index.is_summed() && index.size > 1;
      });
  loops::Dimensions dimensions;
  for (const TensorIndex& index : indices) {
    const DimType type = index.is_summed() ? DimType::k : is_product ? type_in_product(index) : DimType::c;
    const auto [in0, in1, out, bias] = index.strides;
    dimensions.push_back({type, ExecType::seq, index.size, in0, in1, out, bias});
  }
  return dimensions;
}

void set_nest(OpInstance& op, const loops::Dimensions& dimensions) {
  if (dimensions.empty()) return set_nest(op, {{DimType::c, ExecType::prim, 1}});
  if (dimensions.size() > CK_NEST_MAX_LOOPS)
    fail("{} loops are over the limit of {}", dimensions.size(), CK_NEST_MAX_LOOPS);
  if (!std::ranges::is_sorted(dimensions, {}, [](const Dimension& d) { return to_abi(d.exec_type); }))
    fail("shared loops must come first, and prim loops last");

  std::vector<int64_t> fields;
  int64_t shared = 1;
  for (size_t i = 0; i < dimensions.size(); ++i) {
    const Dimension& d = dimensions[i];
    const std::optional<size_t> outer = loops::outer_part(dimensions, i);
    if (outer && (d.exec_type != ExecType::prim || dimensions[*outer].exec_type == ExecType::prim))
      fail("loop {} has a remainder, so it must be prim and loop {} must not", i, *outer);
    fields.insert(fields.end(), {static_cast<int64_t>(d.type), to_abi(d.exec_type), d.size,
                                 outer ? static_cast<int64_t>(*outer) : -1, d.last_size});
    for (const auto stride : loops::all_strides) fields.push_back(d.*stride);
    if (d.exec_type == ExecType::shared) shared *= d.size;
  }
  op.attrs[CK_TENSOR_OP_NEST] = std::vector<double>(fields.begin(), fields.end());
  op.extents[shared_loop] = shared;
}

std::vector<std::string> plan_tensor_loops(OpInstance& op, const loops::Options& options) {
  if (!op.spec->takes_nest) return {};
  loops::Dimensions dimensions = dimensions_of(op);
  std::vector<std::string> history{"before the passes: " + loops::describe(dimensions)};
  loops::optimize(dimensions, options, [&](std::string_view pass, const loops::Dimensions& after) {
    history.push_back(fmt::format("after {}: {}", pass, loops::describe(after)));
  });
  set_nest(op, dimensions);
  return history;
}

}  // namespace ck
