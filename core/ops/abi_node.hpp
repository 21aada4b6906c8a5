#pragma once

#include <vector>

#include <ckernel/backend.h>

#include "ops/instance.hpp"

namespace ck {

/// An operand as a kernel sees it. It points into `operand`.
ck_tensor to_abi(const Operand& operand, void* data = nullptr);

/// An op instance as a kernel sees it. It points into the instance, which must outlive it.
class AbiNode {
 public:
  explicit AbiNode(const OpInstance& op);
  AbiNode(const AbiNode&) = delete;
  AbiNode& operator=(const AbiNode&) = delete;

  const ck_node* get() const { return &node_; }
  void set_data(size_t arg, void* data) { tensors_.at(arg).data = data; }
  void set_unloaded(size_t arg, void* table, decltype(ck_tensor::read_row) read_row) {
    set_data(arg, table);
    tensors_[arg].flags |= CK_TENSOR_UNLOADED;
    tensors_[arg].read_row = read_row;
  }

 private:
  std::vector<ck_tensor> tensors_;
  std::vector<ck_attr> attrs_;
  std::vector<const ck_tensor*> tensor_list_;
  std::vector<const ck_attr*> attr_list_;
  Shape loops_;
  ck_node node_{};
};

}  // namespace ck
