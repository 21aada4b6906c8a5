ckernel_module(encode
  PUBLIC ckernel_language ckernel_runtime)
