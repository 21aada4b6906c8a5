ckernel_module(sdk PUBLIC ckernel_abi)
