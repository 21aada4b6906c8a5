# Kernels written over a tile_isa.hpp: the one in native/ here, and a model of it in ../emulation.
add_library(ckernel_amx_sources INTERFACE)
target_include_directories(ckernel_amx_sources INTERFACE .)
target_sources(ckernel_amx_sources INTERFACE attention.cpp linear.cpp moe.cpp product.cpp dequantize.cpp training_products.cpp)

add_subdirectory(native)
