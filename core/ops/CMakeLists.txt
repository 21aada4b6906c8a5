ckernel_module(ops
  SOURCES abi_node.cpp builtin_ops.cpp cases.cpp gradient.cpp instance.cpp registry.cpp training_ops.cpp validate.cpp
    tensor_op.cpp tensor_op_cases.cpp tensor_op_gradient.cpp training_cases.cpp
  PUBLIC ckernel_ir)
