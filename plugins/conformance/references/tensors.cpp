// "tensor_op" in float64, from the ids of its axes alone. It shares no code with the planner or a kernel.
#include "conformance/references/parts.hpp"
#include "ops/tensor_op.hpp"

namespace ck::conformance::references {
namespace {

/// The value of each id.
using Point = std::map<int64_t, int64_t>;

/// Finds the elements of an argument at a point that moves.
class Reader {
 public:
  Reader(const Problem& in, size_t arg, Point& point) : values_(in.args[arg]) {
    for (const int64_t id : ids_of(in.op, arg)) indices_.push_back(&point[id]);
    if (in.op.operands[arg]) shape_ = in.op.operands[arg]->shape;
  }

  int64_t place() const {
    int64_t place = 0;
    for (size_t axis = 0; axis < shape_.size(); ++axis) place = place * shape_[axis] + *indices_[axis];
    return place;
  }
  double value_or(double absent) const { return values_.empty() ? absent : values_[place()]; }

 private:
  const Values& values_;
  Shape shape_;
  std::vector<const int64_t*> indices_;
};

// Moves to the next point, or returns false at the end.
bool advance(Point& point, const Point& extents) {
  auto extent = extents.begin();
  for (auto& [id, index] : point) {
    if (++index < (extent++)->second) return true;
    index = 0;
  }
  return false;
}

double term(int64_t main, double x, double y) {
  if (std::isnan(x) || std::isnan(y)) return x + y;
  if (main == CK_MAIN_ADD || main == CK_MAIN_SUB) return main == CK_MAIN_ADD ? x + y : x - y;
  if (main == CK_MAIN_MIN || main == CK_MAIN_MAX)
    return main == CK_MAIN_MIN ? std::min(x, y) : std::max(x, y);
  return main == CK_MAIN_DIV ? x / y : x * y;
}

}  // namespace

void tensor_op(const Problem& in, Solution& out) {
  Point extents;
  for (size_t arg = 0; arg < in.args.size(); ++arg) {
    for (size_t axis = 0; const int64_t id : ids_of(in.op, arg))
      extents[id] = in.op.operands[arg]->shape[axis++];
  }
  Point point;
  const Reader in0(in, CK_TENSOR_OP_IN0, point);
  const Reader in1(in, CK_TENSOR_OP_IN1, point);
  const Reader bias(in, CK_TENSOR_OP_BIAS, point);
  const Reader target(in, CK_TENSOR_OP_OUT, point);
  const int64_t main = in.op.integer(CK_TENSOR_OP_MAIN);

  struct Terms {
    double value, size, start;
    int64_t terms;
  };
  std::vector<Terms> sums(out[CK_TENSOR_OP_OUT].size());
  do {
    const double value = term(main, in0.value_or(1), in1.value_or(1));
    Terms& sum = sums[target.place()];
    sum = {sum.value + value, sum.size + std::abs(value), bias.value_or(0), sum.terms + 1};
  } while (advance(point, extents));

  const bool is_exact = main == CK_MAIN_COPY || main == CK_MAIN_MIN || main == CK_MAIN_MAX;
  std::ranges::transform(sums, out[CK_TENSOR_OP_OUT].begin(), [&](const Terms& sum) {
    // The bias may be the sum's first term.
    const double error = main == CK_MAIN_CONTRACT ? (sum.size + std::abs(sum.start)) * sum_error(sum.terms)
                                                  : sum.size * (is_exact ? 0 : fp32_unit);
    const Estimate result{sum.value, error};
    return activate(in.op.integer(CK_TENSOR_OP_LAST_TOUCH),
                    in.op.operands[CK_TENSOR_OP_BIAS] ? Estimate{sum.start} + result : result);
  });
}

}  // namespace ck::conformance::references
