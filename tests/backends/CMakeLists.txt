add_subdirectory(emulation)
add_subdirectory(experts)
add_subdirectory(hlir)
add_subdirectory(neon)

add_executable(test_conformance conformance_test.cpp)
target_link_libraries(test_conformance PRIVATE ckernel_helpers ckernel_conformance)
add_dependencies(test_conformance backends)

foreach(name scalar neon avx2 avx512 amx avx512-emulated amx-emulated avx2-vnni-emulated avx512-bf16-emulated)
  if(TARGET ckernel_backend_${name})
    string(REPLACE "-" "_" suite ${name})
    add_test(NAME conformance_${suite} COMMAND test_conformance --run_test=${suite} --log_level=test_suite)
    set_tests_properties(conformance_${suite} PROPERTIES SKIP_REGULAR_EXPRESSION "this CPU lacks"
      COST 100) # the longest tests start first
  endif()
endforeach()
if(TEST conformance_avx512_emulated)
  set_tests_properties(conformance_avx512_emulated PROPERTIES COST 200)
endif()

add_test(NAME bench_kernels COMMAND ckbench kernels --op attention --dtype fp16 --threads 2 --json)
set_tests_properties(bench_kernels PROPERTIES PASS_REGULAR_EXPRESSION "t=512 k_cache=fp16.*\"gflops\"")
