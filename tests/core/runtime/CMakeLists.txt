ckernel_test(runtime LONG
  SOURCES *_test.cpp
  LIBRARIES ckernel_generate ckernel_graphs ckernel_models)
target_compile_definitions(test_runtime PRIVATE CKERNEL_ATTENTION_PLUGIN="$<TARGET_FILE:attention_plugin>")
add_dependencies(test_runtime attention_plugin backends)

if(CKERNEL_SANITIZE MATCHES thread)
  # This test alone is built. It links these and hardly runs them, so they are not worth optimising.
  foreach(module chat dialect grammar hub language text)
    target_compile_options(ckernel_${module} PRIVATE -O0)
  endforeach()
  add_test(NAME planted_race COMMAND test_runtime --run_test=process/a_planted_race)
  set_tests_properties(planted_race PROPERTIES PASS_REGULAR_EXPRESSION "data race.*unguarded_calls")
endif()
