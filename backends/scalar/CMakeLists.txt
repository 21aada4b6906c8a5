ckernel_backend(scalar ENTRY "${entry}"
  SOURCES attention.cpp elementwise.cpp linear.cpp norm.cpp rope.cpp table.cpp tensor_op.cpp)
