// Tensor operations in Einstein's notation. <ckernel/tensor_op.h> has the formula.
#include <algorithm>
#include <iterator>

#include <ckernel/tensor_op.h>

#include "node.hpp"
#include "text.hpp"

namespace ck::hlir {
namespace {

/// A tensor with an id for each axis.
struct Indexed {
  Value value;
  Ints ids;
};

bool holds(const Ints& ids, int64_t id) { return std::ranges::count(ids, id) > 0; }
int64_t axis_of(const Ints& ids, int64_t id) { return std::ranges::find(ids, id) - ids.begin(); }

Ints ids_of(Node& node, const char* arg) {
  const ck_attr& ids = node.attr(cat(arg, "_axes"));
  return {ids.list, ids.list + ids.list_size};
}

/// Where an id is repeated, all but the diagonal is set to zero, and the later axis is summed away.
Indexed take_diagonals(Indexed x) {
  for (int64_t axis = std::ssize(x.ids) - 1; axis > 0; --axis) {
    const int64_t first = axis_of(x.ids, x.ids[axis]);
    if (first == axis) continue;
    const Value row = iota(*x.value.function, x.value.shape(), first);
    const Value on_diagonal = compare(row, "EQ", iota(*x.value.function, x.value.shape(), axis));
    x.value = reduce_add(select(on_diagonal, x.value, splat(x.value, 0)), {axis});
    x.ids.erase(x.ids.begin() + axis);
  }
  return x;
}

Indexed read(Node& node, const char* arg) { return take_diagonals({node.read(arg), ids_of(node, arg)}); }

/// Sums over the ids that neither list has.
Indexed sum_others(const Indexed& x, const Ints& out, const Ints& partner) {
  Ints axes;
  Ints kept;
  for (const int64_t id : x.ids) {
    if (holds(out, id) || holds(partner, id)) {
      kept.push_back(id);
    } else {
      axes.push_back(axis_of(x.ids, id));
    }
  }
  return {reduce_add(x.value, axes), kept};
}

Indexed contract(const Indexed& in0, const Indexed& in1, const Ints& out) {
  const Indexed left = sum_others(in0, out, in1.ids);
  const Indexed right = sum_others(in1, out, in0.ids);
  DotAxes axes;
  Ints ids;
  for (const int64_t id : left.ids) {
    if (!holds(right.ids, id)) continue;
    const bool is_batch = holds(out, id);
    (is_batch ? axes.left_batch : axes.left_contracted).push_back(axis_of(left.ids, id));
    (is_batch ? axes.right_batch : axes.right_contracted).push_back(axis_of(right.ids, id));
    if (is_batch) ids.push_back(id);
  }
  std::ranges::copy_if(left.ids, std::back_inserter(ids), [&](int64_t id) { return !holds(right.ids, id); });
  std::ranges::copy_if(right.ids, std::back_inserter(ids), [&](int64_t id) { return !holds(left.ids, id); });
  return {dot_general(left.value, right.value, axes), ids};
}

/// Puts the axes in the order of `out`, and broadcasts along the rest of it.
Value arrange(const Indexed& x, const Ints& out, const Ints& shape) {
  Ints permutation;
  Ints axes;
  for (const int64_t id : out) {
    if (!holds(x.ids, id)) continue;
    permutation.push_back(axis_of(x.ids, id));
    axes.push_back(axis_of(out, id));
  }
  return broadcast(transpose(x.value, permutation), axes, shape);
}

Kind elementwise_kind(int64_t main) {
  switch (main) {
    case CK_MAIN_ADD:
      return Kind::add;
    case CK_MAIN_SUB:
      return Kind::sub;
    case CK_MAIN_MUL:
      return Kind::mul;
    case CK_MAIN_DIV:
      return Kind::div;
    case CK_MAIN_MIN:
      return Kind::min;
    case CK_MAIN_MAX:
      return Kind::max;
    default:
      refuse("hlir cannot express main primitive number ", main);
  }
}

Value main_result(Node& node, const Ints& out, const Ints& shape) {
  const int64_t main = node.attr("main").integer;
  const Indexed in0 = read(node, "in0");
  if (main == CK_MAIN_COPY) return arrange(in0, out, shape);
  if (main == CK_MAIN_CONTRACT)
    return arrange(node.has("in1") ? contract(in0, read(node, "in1"), out) : sum_others(in0, out, {}), out,
                   shape);
  const Kind kind = elementwise_kind(main);
  const Value left = arrange(in0, out, shape);
  return binary(kind, left, arrange(read(node, "in1"), out, shape));
}

}  // namespace

void lower_tensor_op(Node& node) {
  const Ints out = ids_of(node, "out");
  const Ints shape = node.shape("out");
  Value result = main_result(node, out, shape);
  if (node.has("bias")) result = result + arrange(read(node, "bias"), out, shape);
  node.write("out", activate(node.attr("last_touch").integer, result));
}

}  // namespace ck::hlir
