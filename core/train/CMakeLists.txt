ckernel_module(train
  SOURCES optimizer_graph.cpp parameter_store.cpp trainer.cpp
  PUBLIC ckernel_generate)
