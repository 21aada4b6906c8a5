ckernel_test(model
  SOURCES config_test.cpp gguf_language_test.cpp gguf_test.cpp hub_test.cpp mock_server.cpp model_test.cpp
          safetensors_test.cpp weights_test.cpp
  LIBRARIES ckernel_generate)
set_source_files_properties(hub_test.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
