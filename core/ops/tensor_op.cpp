#include "ops/tensor_op.hpp"

#include <algorithm>

#include "support/error.hpp"

namespace ck {

std::vector<int64_t> ids_of(const OpInstance& op, size_t arg) {
  const auto& ids = std::get<std::vector<double>>(op.attrs[CK_TENSOR_OP_IN0_AXES + arg]);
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
