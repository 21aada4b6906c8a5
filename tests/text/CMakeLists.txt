ckernel_test(text SOURCES reference_test.cpp LIBRARIES ckernel_text)
