ckernel_module(grammar PUBLIC ckernel_text)
