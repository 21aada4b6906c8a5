if(NOT TARGET ckernel_tile_model)
  return()
endif()

ckernel_test(emulation
  SOURCES bf16_test.cpp old_cpu_test.cpp tile_model_test.cpp wide_model_test.cpp
  LIBRARIES ckernel_tile_model ckernel_models)
add_dependencies(test_emulation backends ckrun)

find_program(CKERNEL_QEMU qemu-x86_64)
target_compile_definitions(test_emulation PRIVATE CKERNEL_QEMU="${CKERNEL_QEMU}"
  CKERNEL_TILE_ISA="${PROJECT_SOURCE_DIR}/backends/amx/native/tile_isa.hpp")
