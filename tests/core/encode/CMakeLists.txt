ckernel_test(encode
  SOURCES *_test.cpp
  LIBRARIES ckernel_encode ckernel_models)
add_dependencies(test_encode backends)
