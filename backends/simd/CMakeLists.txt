# Kernels written once over a vector type. Each backend that links this compiles them anew, against
# the isa.hpp in its own folder.
ckernel_module(simd PUBLIC ckernel_sdk)
target_sources(ckernel_simd INTERFACE
  attention.cpp elementwise.cpp epilogue.cpp kv_cache.cpp linear.cpp microkernel.cpp norm.cpp panels.cpp
  quantized_input.cpp quantized_linear.cpp quantized_panels.cpp rope.cpp
  attention_backward.cpp gradients.cpp matrix_product.cpp optimizer.cpp training_products.cpp
  strided_copy.cpp tensor_block.cpp tensor_op.cpp)
