ckernel_test(text SOURCES reference_test.cpp sampler_test.cpp tokenizer_test.cpp LIBRARIES ckernel_text)
