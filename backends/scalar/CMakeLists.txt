ckernel_backend(scalar ENTRY "${entry}"
  SOURCES attention.cpp backward.cpp elementwise.cpp linear.cpp loss.cpp norm.cpp optimizer.cpp
    packed_attention.cpp rope.cpp table.cpp tensor_op.cpp)
