ckernel_test(runtime
  SOURCES *_test.cpp
  LIBRARIES ckernel_graphs ckernel_models)
add_dependencies(test_runtime backends)

if(CKERNEL_SANITIZE MATCHES thread)
  add_test(NAME planted_race COMMAND test_runtime --run_test=process/a_planted_race)
  set_tests_properties(planted_race PROPERTIES PASS_REGULAR_EXPRESSION "data race.*unguarded_calls")
endif()
