ckernel_test(train_reference
  SOURCES export_test.cpp quantized_base_test.cpp reference_test.cpp tiny_models.cpp
  LIBRARIES ckernel_models ckernel_train)
add_dependencies(test_train_reference backends)
ckernel_test(train_data
  SOURCES batching_test.cpp chat_tokens_test.cpp data_forms_test.cpp data_test.cpp start_test.cpp
  LIBRARIES ckernel_train)
ckernel_test(train_gradients
  SOURCES dropout_test.cpp family_gradients_test.cpp sketches.cpp tiny_models.cpp
  LIBRARIES ckernel_models ckernel_sdk ckernel_train)
add_dependencies(test_train_gradients backends)
