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
  function(add_cpu cpu features)
    add_test(NAME neon_as_${cpu} COMMAND conform_neon "${features}")
    set_tests_properties(neon_as_${cpu} PROPERTIES ENVIRONMENT "QEMU_CPU=${cpu};CKERNEL_MAX_ISA=")
  endfunction()
  add_cpu(cortex-a53 "neon")
  add_cpu(cortex-a76 "neon dotprod")
  add_cpu(max "neon dotprod i8mm")
endif()
