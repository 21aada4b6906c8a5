ckernel_test(host SOURCES machine_test.cpp LIBRARIES ckernel_host)
