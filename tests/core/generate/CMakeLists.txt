ckernel_test(generate SOURCES *.cpp LIBRARIES ckernel_generate)
