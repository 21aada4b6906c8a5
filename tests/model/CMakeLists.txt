ckernel_test(model SOURCES *.cpp LIBRARIES ckernel_generate)
set_source_files_properties(hub_test.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
