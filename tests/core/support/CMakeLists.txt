ckernel_test(support SOURCES ascii_test.cpp file_test.cpp json_test.cpp markup_test.cpp)
