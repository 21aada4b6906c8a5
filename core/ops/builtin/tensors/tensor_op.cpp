#include "ops/tensor_op.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "ops/builtin/parts.hpp"

namespace ck::builtin::tensor_op {
namespace {

constexpr double max_id = 0x1p31;
constexpr double max_iterations = 0x1p62;

const std::vector<double>& list_of(const OpInstance& op, size_t attr) {
  return std::get<std::vector<double>>(op.attrs[attr]);
}

void check_ids(const OpInstance& op, size_t arg) {
  const ArgSpec& spec = op.spec->args[arg];
  const std::vector<double>& ids = list_of(op, CK_TENSOR_OP_IN0_AXES + arg);
  const std::optional<Operand>& operand = op.operands[arg];
  if (!operand && !ids.empty()) fail("{} is given, but {} is not bound", axes_attr(spec), spec.name);
  if (operand && ids.size() != operand->shape.size()) {
    fail("{} has {} ids, but '{}' has {} axes", axes_attr(spec), ids.size(), operand->buffer,
         operand->shape.size());
  }
  for (const double id : ids) {
    if (id < 0 || id >= max_id || id != std::trunc(id))
      fail("{} holds {}, but an id is a whole number from 0 to 2^31 - 1", axes_attr(spec), id);
    if (arg == CK_TENSOR_OP_OUT && std::ranges::count(ids, id) > 1) fail("out_axes repeats id {}", id);
  }
}

// An operation that is given as loops has a nest, but no ids.
double iterations(const OpInstance& op) {
  double count = 1;
  const std::vector<double>& nest = list_of(op, CK_TENSOR_OP_NEST);
  for (size_t loop = 0; loop < nest.size(); loop += CK_LOOP_FIELDS) {
    const double* fields = &nest[loop];
    count *= fields[CK_LOOP_SIZE];
    if (fields[CK_LOOP_OUTER] < 0) continue;
    const double blocks = nest[static_cast<size_t>(fields[CK_LOOP_OUTER]) * CK_LOOP_FIELDS + CK_LOOP_SIZE];
    count *= (blocks - 1 + fields[CK_LOOP_LAST_SIZE] / fields[CK_LOOP_SIZE]) / blocks;
  }
  if (!nest.empty()) return std::round(count);
  for (const TensorIndex& index : indices_of(op)) count *= static_cast<double>(index.size);
  return count;
}

void refine(OpInstance& op) {
  if (!list_of(op, CK_TENSOR_OP_NEST).empty()) fail("only the planner sets attribute 'nest'");
  for (size_t arg = 0; arg < op.operands.size(); ++arg) check_ids(op, arg);

  const int64_t main = op.integer(CK_TENSOR_OP_MAIN);
  const std::string& word = op.spec->attrs[CK_TENSOR_OP_MAIN].choices[main];
  const bool has_in1 = op.operands[CK_TENSOR_OP_IN1].has_value();
  if (main == CK_MAIN_COPY && has_in1) fail("copy takes no in1");
  if (main > CK_MAIN_COPY && !has_in1) fail("{} needs in1", word);
  for (const TensorIndex& index : indices_of(op)) {
    if (!index.is_summed()) continue;
    if (index.strides[CK_TENSOR_OP_BIAS] != 0) fail("bias has id {}, which out lacks", index.id);
    if (main != CK_MAIN_CONTRACT) fail("out lacks id {}, but {} does not sum", index.id, word);
  }
  if (iterations(op) > max_iterations) fail("it has more than 2^62 iterations");
  op.extents[shared_loop] = 1;
}

double flops(const OpInstance& op) {
  const int64_t main = op.integer(CK_TENSOR_OP_MAIN);
  if (main == CK_MAIN_COPY) return 0;
  return iterations(op) * (main == CK_MAIN_CONTRACT && op.operands[CK_TENSOR_OP_IN1] ? 2 : 1);
}

/// The axes of each argument. A letter's code is its id.
struct Form {
  std::string_view in0, in1, out, bias;
};

constexpr std::array<Form, 14> forms{{
    {.in0 = "mk", .in1 = "kn", .out = "mn", .bias = "n"},
    {.in0 = "km", .in1 = "nk", .out = "nm", .bias = "nm"},
    {.in0 = "mk", .in1 = "nk", .out = "mn", .bias = "m"},
    {.in0 = "bkm", .in1 = "bnk", .out = "bmn", .bias = "bn"},  // batches
    {.in0 = "mkb", .in1 = "knb", .out = "mnb", .bias = "b"},   // no matrix has a unit stride
    {.in0 = "jmk", .in1 = "jkn", .out = "mn", .bias = ""},     // batch-reduce
    {.in0 = "jmk", .in1 = "nkj", .out = "nm", .bias = "mn"},   // the inputs disagree on the order of the sum
    {.in0 = "mkb", .in1 = "jnk", .out = "bjnm", .bias = "jm"},
    {.in0 = "bmk", .in1 = "bmk", .out = "mb", .bias = "m"},  // dot products
    {.in0 = "mk", .in1 = "k", .out = "m", .bias = "m"},
    {.in0 = "m", .in1 = "n", .out = "nm", .bias = "n"},
    {.in0 = "kj", .in1 = "jk", .out = "", .bias = ""},
    {.in0 = "bmbk",
     .in1 = "j",
     .out = "nbm",
     .bias = "bb"},  // a diagonal, sums in one input alone, and a broadcast
    {.in0 = "mn", .in1 = "nm", .out = "nm", .bias = "mn"},
}};

// f: the form. Without a sum, the ids that it would be over lead in the output.
Steps steps(CaseStep step) {
  const Form& form = forms.at(step.sizes['f']);
  const std::string main = std::get<std::string>(step.attrs["main"]);
  const auto ids = [](std::string_view letters) {
    return std::vector<double>(letters.begin(), letters.end());
  };
  std::string result(form.out);
  for (const char letter : std::string(form.in0) + std::string(form.in1)) {
    if (main != "contract" && result.find(letter) == std::string::npos) result.insert(0, 1, letter);
  }
  step.attrs["in0_axes"] = ids(form.in0);
  step.attrs["in1_axes"] = ids(form.in1);
  step.attrs["out_axes"] = ids(result);
  step.attrs["bias_axes"] = ids(form.bias);
  if (main == "copy") step.attrs.erase("in1_axes");
  return {step};
}

OpCases cases() {
  FreeSize form{.letter = 'f', .usual = 0, .large = 0};
  for (int64_t i = 1; i < std::ssize(forms); ++i) form.others.push_back(i);
  return {.sizes = {{.letter = 'm', .usual = 7, .large = 512, .others = {2, 5, 6, 8, 16, 17, 67}},
                    {.letter = 'n', .usual = 19, .large = 1536, .others = {1, 3, 8, 16, 32, 33, 130}},
                    {.letter = 'b', .usual = 3, .large = 1, .others = {1, 9, 17}},
                    {.letter = 'j', .usual = 2, .large = 1, .others = {1, 17}},
                    form,
                    {.letter = 'k', .usual = 11, .large = 576, .others = {1, 8, 16, 33, 300, 1031}}},
          .steps = steps,
          .large_optionals = {CK_TENSOR_OP_IN1}};
}

constexpr size_t in0 = CK_TENSOR_OP_IN0;
constexpr size_t in1 = CK_TENSOR_OP_IN1;
constexpr size_t out_slot = CK_TENSOR_OP_OUT;
constexpr size_t bias = CK_TENSOR_OP_BIAS;

/// Each gradient is again a contraction, onto the ids of its argument.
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

AttrSpec numbers(std::string name) {
  return {.name = std::move(name), .type = AttrType::list, .fallback = std::vector<double>()};
}

}  // namespace

OpSpec spec() {
  OpSpec op{.name = tensor_op_name,
            .args = {or_bf16(in("in0", any_axes)), maybe(or_bf16(in("in1", any_axes))),
                     or_bf16(out("out", any_axes)), maybe(or_bf16(in("bias", any_axes)))},
            .attrs = {function("last_touch", "none"),
                      {.name = "main",
                       .type = AttrType::choice,
                       .fallback = "contract",
                       .choices = {"contract", "copy", "add", "sub", "mul", "div", "min", "max"}}},
            .loops = {shared_loop},
            .refine = refine,
            .flops = flops,
            .takes_nest = true,
            .cases = cases,
            .gradient = [](Differentiation& d) { Rule(d).apply(); }};
  for (const ArgSpec& arg : op.args) op.attrs.push_back(numbers(axes_attr(arg)));
  op.attrs.push_back(numbers("nest"));
  return op;
}

}  // namespace ck::builtin::tensor_op
