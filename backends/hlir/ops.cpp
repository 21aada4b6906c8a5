#include "ops.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "text.hpp"

namespace ck::hlir {
namespace {

void require(bool fits, Kind kind, std::initializer_list<Value> operands) {
  if (fits) return;
  refuse(spelling(kind).hlir, " does not fit ", join(operands, [](Value x) { return to_string(x.type()); }));
}

Value add(std::initializer_list<Value> operands, Computation computation) {
  Function* function = operands.begin()->function;
  for (const Value& operand : operands) {
    require(operand.function == function, computation.kind, operands);
    computation.operands.push_back(operand.index);
  }
  return function->add(std::move(computation));
}

bool are_distinct_axes(Ints axes, int64_t rank) {
  std::ranges::sort(axes);
  return std::ranges::adjacent_find(axes) == axes.end() &&
         (axes.empty() || (axes[0] >= 0 && axes.back() < rank));
}

Ints extents_at(const Ints& shape, const Ints& axes) {
  Ints extents;
  for (const int64_t axis : axes) extents.push_back(shape[axis]);
  return extents;
}

Ints extents_without(const Ints& shape, const Ints& axes) {
  Ints extents;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (std::ranges::count(axes, axis) == 0) extents.push_back(shape[axis]);
  }
  return extents;
}

Ints joined(Ints first, const Ints& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Value reduce(Kind kind, Value x, Ints axes, double start) {
  const Type type = x.type();
  require(are_distinct_axes(axes, type.rank()), kind, {x});
  if (axes.empty()) return x;
  Type result{type.element, extents_without(type.shape, axes)};
  return add({x, constant(*x.function, {type.element}, {start})},
             {.kind = kind, .type = std::move(result), .lists = {std::move(axes)}});
}

}  // namespace

Value constant(Function& function, Type type, std::vector<double> values) {
  if ((type.element != Element::f32 && type.element != Element::s32) || values.empty() ||
      std::ssize(values) != type.size()) {
    refuse(values.size(), " values do not make a constant ", to_string(type));
  }
  if (type.element == Element::f32) {
    for (double& value : values) {
      if (!(std::abs(value) <= std::numeric_limits<float>::max()))
        refuse("it needs a number beyond fp32's range");
      value = static_cast<float>(value);
    }
  }
  return function.add({.kind = Kind::constant, .type = std::move(type), .values = std::move(values)});
}

Value splat(Value like, double value) {
  return broadcast(constant(*like.function, {like.type().element}, {value}), {}, like.shape());
}

Value iota(Function& function, Ints shape, int64_t axis) {
  require(are_distinct_axes({axis}, std::ssize(shape)), Kind::iota, {});
  return function.add({.kind = Kind::iota, .type = {Element::s32, std::move(shape)}, .axis = axis});
}

Value unary(Kind kind, Value x) { return add({x}, {.kind = kind, .type = x.type()}); }

Value binary(Kind kind, Value a, Value b) {
  require(a.type() == b.type(), kind, {a, b});
  return add({a, b}, {.kind = kind, .type = a.type()});
}

Value compare(Value a, const char* direction, Value b) {
  require(a.type() == b.type(), Kind::compare, {a, b});
  return add({a, b}, {.kind = Kind::compare, .type = {Element::pred, a.shape()}, .direction = direction});
}

Value select(Value condition, Value if_true, Value if_false) {
  require(condition.type() == Type{Element::pred, if_true.shape()} && if_true.type() == if_false.type(),
          Kind::select, {condition, if_true, if_false});
  return add({condition, if_true, if_false}, {.kind = Kind::select, .type = if_true.type()});
}

Value convert(Value x, Element element) {
  return x.type().element == element ? x : add({x}, {.kind = Kind::convert, .type = {element, x.shape()}});
}

Value reshape(Value x, Ints shape) {
  Type type{x.type().element, std::move(shape)};
  require(type.size() == x.type().size(), Kind::reshape, {x});
  return type == x.type() ? x : add({x}, {.kind = Kind::reshape, .type = std::move(type)});
}

Value transpose(Value x, Ints permutation) {
  const Type type = x.type();
  require(std::ssize(permutation) == type.rank() && are_distinct_axes(permutation, type.rank()),
          Kind::transpose, {x});
  if (std::ranges::is_sorted(permutation)) return x;
  Type result{type.element, extents_at(type.shape, permutation)};
  return add({x}, {.kind = Kind::transpose, .type = std::move(result), .lists = {std::move(permutation)}});
}

Value broadcast(Value x, Ints axes, Ints shape) {
  require(std::ranges::is_sorted(axes) && are_distinct_axes(axes, std::ssize(shape)) &&
              extents_at(shape, axes) == x.shape(),
          Kind::broadcast_in_dim, {x});
  if (shape == x.shape()) return x;
  return add({x}, {.kind = Kind::broadcast_in_dim,
                   .type = {x.type().element, std::move(shape)},
                   .lists = {std::move(axes)}});
}

Value slice(Value x, int64_t axis, int64_t start, int64_t limit) {
  Type type = x.type();
  require(are_distinct_axes({axis}, type.rank()) && 0 <= start && start < limit && limit <= type.shape[axis],
          Kind::slice, {x});
  if (limit - start == type.shape[axis]) return x;
  Ints starts(type.rank(), 0);
  Ints limits = type.shape;
  const Ints strides(type.rank(), 1);
  starts[axis] = start;
  limits[axis] = limit;
  type.shape[axis] = limit - start;
  return add({x}, {.kind = Kind::slice, .type = std::move(type), .lists = {starts, limits, strides}});
}

Value concatenate(Value a, Value b, int64_t axis) {
  Type type = a.type();
  require(type.element == b.type().element && type.rank() == b.type().rank() &&
              are_distinct_axes({axis}, type.rank()) &&
              extents_without(type.shape, {axis}) == extents_without(b.shape(), {axis}),
          Kind::concatenate, {a, b});
  type.shape[axis] += b.extent(axis);
  return add({a, b}, {.kind = Kind::concatenate, .type = std::move(type), .axis = axis});
}

Value gather_rows(Value matrix, Value indices) {
  require(matrix.type().rank() == 2 && indices.type().rank() == 1 && indices.type().element == Element::s32,
          Kind::gather, {matrix, indices});
  return add({matrix, indices}, {.kind = Kind::gather,
                                 .type = {matrix.type().element, {indices.extent(0), matrix.extent(1)}},
                                 .lists = {{1, matrix.extent(1)}}});
}

Value reduce_add(Value x, Ints axes) { return reduce(Kind::reduce_add, x, std::move(axes), 0); }

Value reduce_max(Value x, Ints axes) {
  const double lowest = x.type().element == Element::f32 ? double{std::numeric_limits<float>::lowest()}
                                                         : double{std::numeric_limits<int32_t>::lowest()};
  return reduce(Kind::reduce_max, x, std::move(axes), lowest);
}

Value dot_general(Value left, Value right, const DotAxes& axes) {
  const Ints left_axes = joined(axes.left_batch, axes.left_contracted);
  const Ints right_axes = joined(axes.right_batch, axes.right_contracted);
  require(left.type().element == right.type().element && axes.left_batch.size() == axes.right_batch.size() &&
              are_distinct_axes(left_axes, left.type().rank()) &&
              are_distinct_axes(right_axes, right.type().rank()) &&
              extents_at(left.shape(), left_axes) == extents_at(right.shape(), right_axes),
          Kind::dot_general, {left, right});
  Ints shape =
      joined(extents_at(left.shape(), axes.left_batch),
             joined(extents_without(left.shape(), left_axes), extents_without(right.shape(), right_axes)));
  return add({left, right},
             {.kind = Kind::dot_general,
              .type = {left.type().element, std::move(shape)},
              .lists = {axes.left_batch, axes.right_batch, axes.left_contracted, axes.right_contracted}});
}

}  // namespace ck::hlir
