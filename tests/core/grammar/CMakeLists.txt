ckernel_test(grammar SOURCES *_test.cpp LIBRARIES ckernel_grammar Boost::json)
