ckernel_test(chat SOURCES reference_test.cpp template_test.cpp LIBRARIES ckernel_chat)
