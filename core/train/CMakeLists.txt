ckernel_module(train PUBLIC ckernel_generate)
