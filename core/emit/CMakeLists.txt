ckernel_module(emit
  SOURCES abi_graph.cpp emit.cpp output_folder.cpp weights_file.cpp
  PUBLIC ckernel_model ckernel_plan)
