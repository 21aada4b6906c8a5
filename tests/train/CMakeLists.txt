ckernel_test(train_reference
  SOURCES export_test.cpp reference_test.cpp tiny_models.cpp
  LIBRARIES ckernel_test_models ckernel_train)
add_dependencies(test_train_reference backends)
