if(NOT TARGET ckernel_backend_neon)
  return()
endif()

add_test(NAME neon_extensions_stay_apart COMMAND "${CMAKE_COMMAND}" "-DNM=${CMAKE_NM}"
  "-DOBJECTS=$<TARGET_OBJECTS:ckernel_backend_neon_kernels>" -P "${CMAKE_CURRENT_SOURCE_DIR}/check_apart.cmake")

if(CMAKE_CROSSCOMPILING_EMULATOR MATCHES qemu)
  add_executable(conform_neon conform.cpp)
  target_link_libraries(conform_neon PRIVATE ckernel_conformance)
  add_dependencies(conform_neon ckernel_backend_neon)
  # Unoptimised and emulated, the references would take far longer to run than this takes to compile.
  target_compile_options(ckernel_conformance PRIVATE $<$<CONFIG:None>:-O1>)
  # The further arguments are the ops of the quick test.
  function(add_cpu cpu features)
    add_test(NAME neon_quick_${cpu} COMMAND conform_neon "${features}" ${ARGN})
    add_test(NAME neon_whole_${cpu} COMMAND conform_neon "${features}")
    set_tests_properties(neon_quick_${cpu} neon_whole_${cpu} PROPERTIES ENVIRONMENT "QEMU_CPU=${cpu};CKERNEL_MAX_ISA=")
  endfunction()
  add_cpu(cortex-a53 "neon" linear moe embedding activation rmsnorm rope cast paged_attention encoder_attention
    gated_delta packed_gated_delta packed_attention_backward tensor_op adamw)
  add_cpu(cortex-a76 "neon dotprod" linear moe)
  add_cpu(max "neon dotprod i8mm" linear moe)
endif()
