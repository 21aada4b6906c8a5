ckernel_test(apps SOURCES ckbench_test.cpp ckgraph_test.cpp ckrun_test.cpp commands.cpp LIBRARIES ckernel_model)
target_compile_definitions(test_apps PRIVATE CKERNEL_SOURCE="${PROJECT_SOURCE_DIR}")
add_dependencies(test_apps ckbench ckgraph ckrun)
