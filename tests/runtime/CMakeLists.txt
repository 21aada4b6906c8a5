add_library(ckernel_test_models STATIC models.cpp)
target_include_directories(ckernel_test_models PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(ckernel_test_models PUBLIC ckernel_helpers ckernel_model ckernel_runtime)

ckernel_test(runtime
  SOURCES *_test.cpp
  LIBRARIES ckernel_graphs ckernel_test_models)
add_dependencies(test_runtime backends)

if(CKERNEL_SANITIZE MATCHES thread)
  add_test(NAME planted_race COMMAND test_runtime --run_test=process/a_planted_race)
  set_tests_properties(planted_race PROPERTIES PASS_REGULAR_EXPRESSION "data race.*unguarded_calls")
endif()
