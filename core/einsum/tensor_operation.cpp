#include "einsum/tensor_operation.hpp"

#include <algorithm>

#include "ir/structure.hpp"
#include "plan/tensor_loops.hpp"
#include "support/error.hpp"

namespace ck::einsum {
namespace {

using loops::Dimension;
using loops::Dimensions;
using loops::DimType;

// Each loop must step past all that those with smaller strides reach.
void check_output(Dimensions whole) {
  std::ranges::sort(whole, {}, &Dimension::stride_out);
  int64_t reach = 0;
  for (const Dimension& d : whole) {
    if (d.type == DimType::k || d.size == 1) continue;
    if (d.stride_out <= reach) fail("{} overlaps other loops in the output", loops::describe({d}));
    reach += d.stride_out * (d.size - 1);
  }
}

void check_primitives(const Dimensions& dimensions, DType dtype, const Primitives& primitives) {
  if (dtype != DType::fp32 && dtype != DType::bf16) fail("tensors are fp32 or bf16, not {}", name_of(dtype));
  if (primitives.main < 0 || primitives.main > CK_MAIN_MAX)
    fail("there is no main primitive {}", primitives.main);
  if (primitives.last_touch < 0 || primitives.last_touch > CK_FUNCTION_SIGMOID)
    fail("there is no last touch {}", primitives.last_touch);
  if (primitives.main != CK_MAIN_CONTRACT &&
      std::ranges::count(dimensions, DimType::k, &Dimension::type) != 0)
    fail("only a contraction has k loops");
}

// The tensors are flat, and as long as the loops reach.
OpInstance instance_of(const OpSpec& spec, Dimensions dimensions, DType dtype, const Primitives& primitives) {
  loops::check(dimensions);
  check_primitives(dimensions, dtype, primitives);
  if (primitives.first_touch == FirstTouch::none) {
    for (Dimension& d : dimensions) d.stride_bias = d.stride_out;
  }
  Dimensions whole = dimensions;
  loops::join_remainders(whole);
  check_output(whole);

  OpInstance op{.spec = &spec, .attrs = std::vector<Value>(spec.attrs.size(), std::vector<double>())};
  op.attrs[CK_TENSOR_OP_MAIN] = int64_t{primitives.main};
  op.attrs[CK_TENSOR_OP_LAST_TOUCH] = int64_t{primitives.last_touch};
  for (size_t arg = 0; arg < spec.args.size(); ++arg) {
    int64_t elements = 1;
    for (const Dimension& d : whole) elements += d.*loops::all_strides.at(arg) * (d.size - 1);
    if (byte_size(dtype, elements) > max_buffer_bytes)
      fail("{} is over the limit of 4 TiB", spec.args[arg].name);
    op.operands.emplace_back(Operand{
        spec.args[arg].name, arg == CK_TENSOR_OP_OUT ? Role::output : Role::input, dtype, {elements}});
  }
  if (primitives.main == CK_MAIN_COPY) op.operands[CK_TENSOR_OP_IN1].reset();
  if (primitives.first_touch == FirstTouch::zero) op.operands[CK_TENSOR_OP_BIAS].reset();
  set_nest(op, dimensions);
  return op;
}

}  // namespace

TensorOperation::TensorOperation(const Dimensions& dimensions, DType dtype, Primitives primitives,
                                 BackendSet backends, const Workers& workers)
    : first_touch_(primitives.first_touch),
      spec_(OpRegistry().at(tensor_op_name)),
      planner_(std::move(backends)),
      runner_(workers),
      program_(runner_.add(
          "", planner_.plan(instance_of(spec_, dimensions, dtype, primitives), workers.count()))) {
  planner_.disuse().add_whole_step(program_->plan());
}

void TensorOperation::run(const Tensors& tensors) {
  const bool accumulates = first_touch_ == FirstTouch::none;
  const std::array<std::span<const std::byte>, 4> given{tensors.in0, tensors.in1, tensors.out,
                                                        accumulates ? tensors.out : tensors.bias};
  const auto& operands = program_->plan().nodes.front().op.operands;
  const auto out = reinterpret_cast<uintptr_t>(tensors.out.data());
  for (size_t arg = 0; arg < given.size(); ++arg) {
    if (!operands[arg]) continue;
    const Operand& operand = *operands[arg];
    const auto start = reinterpret_cast<uintptr_t>(given[arg].data());
    if (std::ssize(given[arg]) < operand.bytes())
      fail("{} has {} bytes, but the loops need {}", operand.buffer, given[arg].size(), operand.bytes());
    if (start % byte_size(operand.dtype, 1) != 0) fail("{} is not aligned to its elements", operand.buffer);
    const bool is_out = arg == CK_TENSOR_OP_OUT || (arg == CK_TENSOR_OP_BIAS && accumulates);
    if (!is_out && start < out + operands[CK_TENSOR_OP_OUT]->bytes() && out < start + operand.bytes())
      fail("{} overlaps out", operand.buffer);
    program_->set_argument(arg, const_cast<std::byte*>(given[arg].data()));
  }
  runner_.run(*program_);
}

}  // namespace ck::einsum
