ckernel_module(chat PUBLIC ckernel_support)
