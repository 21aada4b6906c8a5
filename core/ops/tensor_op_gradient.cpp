// Each gradient of a tensor operation is again a contraction, onto the ids of that argument.
#include <algorithm>

#include <ckernel/ops.h>

#include "ops/gradient.hpp"
#include "ops/tensor_op.hpp"
#include "support/error.hpp"

namespace ck {
namespace {

constexpr size_t in0 = CK_TENSOR_OP_IN0;
constexpr size_t in1 = CK_TENSOR_OP_IN1;
constexpr size_t out_slot = CK_TENSOR_OP_OUT;
constexpr size_t bias = CK_TENSOR_OP_BIAS;

class Rule {
 public:
  explicit Rule(Differentiation& d) : d_(d) {}

  void apply() {
    const IndexedBuffer d_sums = before_last_touch();
    add_term(bias, {d_sums});
    if (!d_.wants(in0) && !d_.wants(in1)) return;
    switch (const int64_t main = d_.op().integer(CK_TENSOR_OP_MAIN)) {
      case CK_MAIN_CONTRACT:
      case CK_MAIN_COPY:
      case CK_MAIN_MUL:
        add_term(in0, {d_sums, value(in1)});
        return add_term(in1, {d_sums, value(in0)});
      case CK_MAIN_ADD:
      case CK_MAIN_SUB:
        add_term(in0, {d_sums});
        return add_term(in1, {d_sums}, main == CK_MAIN_SUB);
      case CK_MAIN_DIV: {
        const IndexedBuffer scaled = emit("div", {d_sums, value(in1)}, out_slot);
        add_term(in0, {scaled});
        if (d_.wants(in1)) add_term(in1, {scaled, emit("div", {value(in0), value(in1)}, out_slot)}, true);
        return;
      }
      default:
        fail("there is no gradient through {}", d_.op().spec->attrs[CK_TENSOR_OP_MAIN].choices[main]);
    }
  }

 private:
  IndexedBuffer indexed(size_t arg, std::string buffer) const {
    return {std::move(buffer), ids_of(d_.op(), arg)};
  }
  IndexedBuffer value(size_t arg) { return indexed(arg, d_.value(arg)); }

  // The result has the shape of argument `like`.
  IndexedBuffer emit(const char* main, const std::vector<IndexedBuffer>& inputs, size_t like) {
    IndexedBuffer result = indexed(like, d_.scratch(like));
    Node node = tensor_op_node({}, main, inputs, result);
    d_.emit(node.op, std::move(node.bindings), std::move(node.attrs));
    return result;
  }

  void add_term(size_t arg, const std::vector<IndexedBuffer>& factors, bool negated = false) {
    if (!d_.wants(arg)) return;
    std::vector<int64_t> ids = ids_of(d_.op(), arg);
    std::ranges::sort(ids);
    if (std::ranges::adjacent_find(ids) != ids.end())
      fail("there is no gradient by a diagonal, which it takes of '{}'", d_.op().spec->args[arg].name);
    const std::string term = emit("contract", factors, arg).name;
    if (!negated) return d_.add_term(arg, term);
    d_.emit("cast", {{"input", d_.matrix_view(arg, term)}, {"out", d_.matrix_view(arg, d_.new_term(arg))}},
            {{"scale", -1.0}});
  }

  // The node keeps no sums from before its last touch, so they are computed again.
  IndexedBuffer before_last_touch() {
    if (d_.op().integer(CK_TENSOR_OP_LAST_TOUCH) == CK_FUNCTION_NONE)
      return indexed(out_slot, d_.gradient(out_slot));
    const std::string sums = d_.scratch(out_slot);
    const std::string d_sums = d_.scratch(out_slot);
    ByName<Value> attrs = d_.attrs();
    attrs.erase("last_touch");
    d_.emit(tensor_op_name,
            {{"in0", d_.value(in0)}, {"in1", d_.value(in1)}, {"out", sums}, {"bias", d_.value(bias)}},
            std::move(attrs));
    d_.emit("activation_backward",
            {{"d_out", d_.matrix_view(out_slot, d_.gradient(out_slot))},
             {"input", d_.matrix_view(out_slot, sums)},
             {"d_input", d_.matrix_view(out_slot, d_sums)}},
            {{"function", d_.attrs().at("last_touch")}});
    return indexed(out_slot, d_sums);
  }

  Differentiation& d_;
};

}  // namespace

void tensor_op_gradient(Differentiation& d) { Rule(d).apply(); }

}  // namespace ck
