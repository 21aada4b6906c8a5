ckernel_module(train
  SOURCES export.cpp lora.cpp optimizer_graph.cpp parameter_store.cpp stored_form.cpp trainer.cpp
  PUBLIC ckernel_generate
  PRIVATE Boost::json)
