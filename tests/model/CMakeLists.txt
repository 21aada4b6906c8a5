ckernel_test(model SOURCES model_test.cpp LIBRARIES ckernel_model)
