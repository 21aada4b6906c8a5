ckernel_test(text SOURCES *_test.cpp LIBRARIES ckernel_text)
