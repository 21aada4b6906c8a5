#include "ops/tensor_op.hpp"

#include <algorithm>
#include <cmath>

#include "ops/spec_parts.hpp"
#include "support/error.hpp"

namespace ck {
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

}  // namespace

OpSpec tensor_op_spec() {
  const auto tensor = [](const char* name, Direction direction, bool optional) {
    return ArgSpec{name, direction, std::string(any_axes), bit(DType::fp32) | bit(DType::bf16), optional};
  };
  OpSpec spec{.name = tensor_op_name,
              .args = {tensor("in0", Direction::in, false), tensor("in1", Direction::in, true),
                       tensor("out", Direction::out, false), tensor("bias", Direction::in, true)},
              .attrs = {spec_parts::function("last_touch", "none"),
                        {"main",
                         AttrType::choice,
                         "contract",
                         {"contract", "copy", "add", "sub", "mul", "div", "min", "max"}}},
              .loops = {shared_loop},
              .refine = refine,
              .flops = flops,
              .gradient = tensor_op_gradient};
  for (const ArgSpec& arg : spec.args)
    spec.attrs.push_back({axes_attr(arg), AttrType::list, std::vector<double>()});
  spec.attrs.push_back({"nest", AttrType::list, std::vector<double>()});
  return spec;
}

std::vector<int64_t> ids_of(const OpInstance& op, size_t arg) {
  const std::vector<double>& ids = list_of(op, CK_TENSOR_OP_IN0_AXES + arg);
  return {ids.begin(), ids.end()};
}

std::vector<TensorIndex> indices_of(const OpInstance& op) {
  std::vector<TensorIndex> indices;
  for (const size_t arg : {CK_TENSOR_OP_OUT, CK_TENSOR_OP_IN0, CK_TENSOR_OP_IN1, CK_TENSOR_OP_BIAS}) {
    if (!op.operands[arg]) continue;
    const Shape& shape = op.operands[arg]->shape;
    const std::vector<int64_t> ids = ids_of(op, arg);
    int64_t stride = element_count(shape);
    for (size_t axis = 0; axis < ids.size(); ++axis) {
      auto index = std::ranges::find(indices, ids[axis], &TensorIndex::id);
      if (index == indices.end()) index = indices.insert(index, {ids[axis], shape[axis]});
      if (index->size != shape[axis]) {
        fail("{} '{}' is {}, but id {} has the extent {} elsewhere", op.spec->args[arg].name,
             op.operands[arg]->buffer, describe(shape), index->id, index->size);
      }
      stride /= shape[axis];
      index->strides[arg] += stride;
    }
  }
  return indices;
}

Node tensor_op_node(std::string name, std::string main, std::span<const IndexedBuffer> inputs,
                    const IndexedBuffer& out) {
  Node node{.name = std::move(name), .op = tensor_op_name, .attrs = {{"main", std::move(main)}}};
  const auto bind = [&](const std::string& arg, const IndexedBuffer& buffer) {
    node.bindings.push_back({arg, buffer.name});
    node.attrs[axes_attr({arg})] = std::vector<double>(buffer.ids.begin(), buffer.ids.end());
  };
  for (size_t i = 0; i < inputs.size(); ++i) bind(fmt::format("in{}", i), inputs[i]);
  bind("out", out);
  return node;
}

}  // namespace ck
