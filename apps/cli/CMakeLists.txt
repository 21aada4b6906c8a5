ckernel_module(cli
  SOURCES command_line.cpp compute_options.cpp einsum_arguments.cpp overwriting.cpp
  PUBLIC ckernel_einsum ckernel_model ckernel_runtime Boost::json
  PRIVATE Boost::program_options)
target_compile_definitions(ckernel_cli PRIVATE CKERNEL_VERSION="${PROJECT_VERSION}")
