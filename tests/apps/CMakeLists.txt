ckernel_test(apps SOURCES ckbench/*.cpp ckgraph/*.cpp ckrun/*.cpp LIBRARIES ckernel_generate)
target_compile_definitions(test_apps PRIVATE CKERNEL_SOURCE="${PROJECT_SOURCE_DIR}")
add_dependencies(test_apps programs)

ckernel_test(conversation SOURCES conversation/*.cpp LIBRARIES ckernel_text)
add_dependencies(test_conversation ckrun cktrain)

ckernel_test(ckserve SOURCES ckserve/*.cpp LIBRARIES ckernel_service)
add_dependencies(test_ckserve ckrun ckserve)

ckernel_test(http_api SOURCES http_api/*.cpp LIBRARIES ckernel_http_api)
add_dependencies(test_http_api ckernel_cpu_backends)

# What the commands have in common is tested on cktrain too.
ckernel_test(cktrain LONG SOURCES cktrain/*.cpp common/*.cpp LIBRARIES ckernel_train Boost::json)
target_include_directories(test_cktrain PRIVATE .)
add_dependencies(test_cktrain programs)
if(TARGET ckernel_mpi_module AND MPIEXEC_EXECUTABLE)
  target_compile_definitions(test_apps PRIVATE CKERNEL_MPIRUN="${MPIEXEC_EXECUTABLE}")
  target_compile_definitions(test_cktrain PRIVATE CKERNEL_MPIRUN="${MPIEXEC_EXECUTABLE}")
else()
  set_source_files_properties(cktrain/mpi_test.cpp PROPERTIES HEADER_FILE_ONLY ON)
endif()
