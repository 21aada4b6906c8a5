add_subdirectory(common)
add_subdirectory(mpi)
add_subdirectory(ckserve)

pkg_check_modules(LIBEDIT REQUIRED IMPORTED_TARGET libedit)
ckernel_program(ckrun SOURCES ckrun/*.cpp LIBRARIES ckernel_common ckernel_generate ckernel_mpi PkgConfig::LIBEDIT)
ckernel_program(cktrain SOURCES cktrain/main.cpp cktrain/options.cpp cktrain/signals.cpp
  LIBRARIES ckernel_common ckernel_mpi ckernel_train)
ckernel_program(ckconform SOURCES ckconform/*.cpp LIBRARIES ckernel_common ckernel_conformance)
ckernel_program(ckgraph SOURCES ckgraph/*.cpp LIBRARIES ckernel_common ckernel_emit ckernel_report)
add_dependencies(ckgraph ckernel_backend_hlir)
ckernel_program(ckbench SOURCES ckbench/*.cpp LIBRARIES ckernel_common ckernel_conformance ckernel_grammar ckernel_train)
