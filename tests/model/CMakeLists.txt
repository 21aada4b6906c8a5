ckernel_test(model SOURCES *.cpp LIBRARIES ckernel_generate)
