ckernel_test(planted_faults LONG
  SOURCES planted_faults_test.cpp recurrent_faults_test.cpp recurrent_gradients_test.cpp training_faults_test.cpp
  LIBRARIES ckernel_conformance ckernel_sdk)
# Its kernels run long cases.
set_source_files_properties(training_faults_test.cpp PROPERTIES COMPILE_OPTIONS -O1 SKIP_PRECOMPILE_HEADERS ON)
add_dependencies(test_planted_faults backends)
# Its kernels misbehave on purpose, and the backends' conformance suites take the same harness through a sanitizer.
set_tests_properties(planted_faults PROPERTIES LABELS unsanitized)
