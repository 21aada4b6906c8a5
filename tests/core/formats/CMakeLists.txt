ckernel_test(formats SOURCES *.cpp LIBRARIES ckernel_formats)
