ckernel_test(support SOURCES file_test.cpp json_test.cpp markup_test.cpp)
