ckernel_module(graphs SOURCES graphs.cpp PUBLIC ckernel_ir)
