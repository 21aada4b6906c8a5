ckernel_module(ops
  SOURCES abi_node.cpp builtin_ops.cpp cases.cpp instance.cpp registry.cpp validate.cpp
  PUBLIC ckernel_ir)
