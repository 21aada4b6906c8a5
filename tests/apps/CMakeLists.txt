ckernel_test(apps SOURCES ckbench_test.cpp ckgraph_test.cpp ckrun_test.cpp commands.cpp einsum_test.cpp generation_test.cpp
  report_test.cpp LIBRARIES ckernel_generate)
target_compile_definitions(test_apps PRIVATE CKERNEL_SOURCE="${PROJECT_SOURCE_DIR}")
add_dependencies(test_apps ckbench ckgraph ckrun)

ckernel_test(cktrain SOURCES cktrain_data_test.cpp cktrain_resume_test.cpp cktrain_stop_test.cpp cktrain_test.cpp
  commands.cpp limits_test.cpp ordinary_files_test.cpp overwriting_test.cpp training.cpp writing_test.cpp LIBRARIES ckernel_train)
target_link_libraries(test_cktrain PRIVATE Boost::json)
add_dependencies(test_cktrain ckbench ckconform ckgraph ckrun cktrain)
if(TARGET ckernel_mpi_module AND MPIEXEC_EXECUTABLE)
  target_sources(test_cktrain PRIVATE cktrain_mpi_test.cpp)
  target_compile_definitions(test_cktrain PRIVATE CKERNEL_MPIRUN="${MPIEXEC_EXECUTABLE}")
endif()
