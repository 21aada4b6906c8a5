ckernel_module(plan
  SOURCES backend_ops.cpp explain.cpp fusion.cpp kernel_choice.cpp lowering.cpp memory.cpp plan.cpp
    tensor_loops.cpp
  PUBLIC ckernel_host ckernel_loops ckernel_ops)
