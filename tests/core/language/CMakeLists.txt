ckernel_test(language SOURCES *.cpp LIBRARIES ckernel_language)
