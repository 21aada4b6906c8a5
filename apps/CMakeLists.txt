add_subdirectory(cli)
add_subdirectory(mpi)

ckernel_program(ckrun SOURCES ckrun.cpp run_list_backends.cpp run_perplexity.cpp run_reports.cpp run_text.cpp
  LIBRARIES ckernel_cli ckernel_generate)
ckernel_program(cktrain SOURCES cktrain.cpp cktrain_options.cpp cktrain_signals.cpp
  LIBRARIES ckernel_cli ckernel_mpi)
ckernel_program(ckconform SOURCES ckconform.cpp LIBRARIES ckernel_cli ckernel_conformance)
ckernel_program(ckgraph SOURCES ckgraph.cpp graph_einsum.cpp graph_emit.cpp graph_show.cpp
  LIBRARIES ckernel_cli ckernel_emit ckernel_report)
ckernel_program(ckbench SOURCES ckbench.cpp bench.cpp bench_einsum.cpp bench_kernels.cpp bench_limits.cpp bench_model.cpp
  bench_train.cpp LIBRARIES ckernel_cli ckernel_conformance ckernel_train)
