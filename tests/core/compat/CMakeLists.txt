add_library(ckernel_test_dialect STATIC dialect.cpp)
target_link_libraries(ckernel_test_dialect PUBLIC ckernel::compat ckernel_helpers ckernel_models Boost::json)
add_dependencies(ckernel_test_dialect ckgraph ckrun cktrain)

ckernel_test(compat SOURCES bf16_test.cpp ir_v2_test.cpp loading_test.cpp LIBRARIES ckernel_test_dialect)

# The library chooses its backends once in a process.
foreach(backend scalar avx512-emulated amx-emulated)
  if(TARGET ckernel_backend_${backend})
    add_test(NAME compat_on_${backend} COMMAND test_compat --run_test=bf16)
    set_tests_properties(compat_on_${backend} PROPERTIES ENVIRONMENT CKERNEL_COMPAT_BACKEND=${backend})
  endif()
endforeach()

# C-Kernel-Engine grants no licence, so the graphs that its tools wrote are not in this repository.
set(CKERNEL_IR_V2_SAMPLES "" CACHE PATH
  "Graphs written by C-Kernel-Engine. Their tests are skipped without them")
ckernel_test(compat_samples SOURCES samples_test.cpp LIBRARIES ckernel_test_dialect)
target_compile_definitions(test_compat_samples PRIVATE CKERNEL_IR_V2_SAMPLES="${CKERNEL_IR_V2_SAMPLES}")
set_tests_properties(compat_samples PROPERTIES SKIP_REGULAR_EXPRESSION "skipped: there are no samples")

add_test(NAME compat_package COMMAND "${CMAKE_COMMAND}" "-DBUILD=${PROJECT_BINARY_DIR}"
  "-DWORK=${CMAKE_CURRENT_BINARY_DIR}/package" "-DLIBDIR=${CMAKE_INSTALL_LIBDIR}" "-DCOMPILER=${CMAKE_C_COMPILER}"
  "-DFLAGS=${CMAKE_C_FLAGS}" "-DGENERATOR=${CMAKE_GENERATOR}" "-DNM=${CMAKE_NM}"
  -P "${CMAKE_CURRENT_SOURCE_DIR}/check_package.cmake")
# The outside project has no sanitizer's runtime for the library to call.
set_tests_properties(compat_package PROPERTIES LABELS unsanitized)
