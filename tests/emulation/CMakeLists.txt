if(NOT TARGET tile_model)
  return()
endif()

ckernel_test(emulation
  SOURCES bf16_test.cpp tile_model_test.cpp wide_model_test.cpp
  LIBRARIES tile_model ckernel_model ckernel_runtime)
add_dependencies(test_emulation backends)
