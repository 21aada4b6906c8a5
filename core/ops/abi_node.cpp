#include "ops/abi_node.hpp"

namespace ck {
namespace {

ck_attr to_abi(const Value& value) {
  ck_attr attr{sizeof attr};
  if (const auto* integer = std::get_if<int64_t>(&value)) attr.integer = *integer;
  if (const auto* real = std::get_if<double>(&value)) attr.real = *real;
  if (const auto* list = std::get_if<std::vector<double>>(&value)) {
    attr.list = list->data();
    attr.list_size = list->size();
  }
  return attr;
}

}  // namespace

ck_tensor to_abi(const Operand& operand, void* data) {
  return {.struct_size = sizeof(ck_tensor),
          .data = data,
          .shape = operand.shape.data(),
          .rank = static_cast<uint32_t>(operand.shape.size()),
          .dtype = static_cast<ck_dtype>(operand.dtype),
          .flags = operand.is_constant() ? uint64_t{CK_TENSOR_CONSTANT} : 0};
}

AbiNode::AbiNode(const OpInstance& op)
    : tensors_(op.operands.size()), attrs_(op.attrs.size()), loops_(op.loop_extents()) {
  for (size_t i = 0; i < tensors_.size(); ++i) {
    if (op.operands[i]) tensors_[i] = to_abi(*op.operands[i]);
    tensor_list_.push_back(op.operands[i] ? &tensors_[i] : nullptr);
  }
  for (size_t i = 0; i < attrs_.size(); ++i) {
    attrs_[i] = to_abi(op.attrs[i]);
    attr_list_.push_back(&attrs_[i]);
  }
  node_ = {sizeof node_, tensor_list_.data(), attr_list_.data(), loops_.data()};
}

}  // namespace ck
