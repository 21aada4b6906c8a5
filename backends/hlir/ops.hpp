// The ops, with XLA's meaning. Each infers the type of its result and refuses operands that do not fit.
// Nothing is broadcast unasked, and an op that would change nothing returns its operand.
#pragma once

#include "module.hpp"

namespace ck::hlir {

Value constant(Function& function, Type type, std::vector<double> values);
/// A tensor of the type of `like` that is `value` throughout.
Value splat(Value like, double value);
/// The s32 index along `axis`.
Value iota(Function& function, Ints shape, int64_t axis);

/// neg, exp, log, tanh, rsqrt, sin or cos.
Value unary(Kind kind, Value x);
/// add, sub, mul, div, min or max.
Value binary(Kind kind, Value a, Value b);
/// `direction` is "EQ", "NE", "LT" or "GT".
Value compare(Value a, const char* direction, Value b);
Value select(Value condition, Value if_true, Value if_false);
Value convert(Value x, Element element);

Value reshape(Value x, Ints shape);
/// Axis i of the result is axis permutation[i] of x.
Value transpose(Value x, Ints permutation);
/// Axis i of x becomes axis axes[i] of the result. `axes` rise.
Value broadcast(Value x, Ints axes, Ints shape);
/// The indices from `start` up to `limit` of one axis.
Value slice(Value x, int64_t axis, int64_t start, int64_t limit);
Value concatenate(Value a, Value b, int64_t axis);
/// Row i of the result is row indices[i] of the matrix.
Value gather_rows(Value matrix, Value indices);

/// Both drop the axes.
Value reduce_add(Value x, Ints axes);
Value reduce_max(Value x, Ints axes);

struct DotAxes {
  Ints left_batch;
  Ints right_batch;
  Ints left_contracted;
  Ints right_contracted;
};
/// The result has the batch axes, then the rest of the left, then the rest of the right.
Value dot_general(Value left, Value right, const DotAxes& axes);

inline Value operator+(Value a, Value b) { return binary(Kind::add, a, b); }
inline Value operator-(Value a, Value b) { return binary(Kind::sub, a, b); }
inline Value operator*(Value a, Value b) { return binary(Kind::mul, a, b); }
inline Value operator/(Value a, Value b) { return binary(Kind::div, a, b); }
inline Value operator-(Value x) { return unary(Kind::neg, x); }
inline Value operator+(Value a, double b) { return a + splat(a, b); }
inline Value operator*(Value a, double b) { return b == 1 ? a : a * splat(a, b); }

}  // namespace ck::hlir
