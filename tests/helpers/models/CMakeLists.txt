ckernel_module(models SOURCES models.cpp PUBLIC ckernel_helpers ckernel_model ckernel_runtime)
