ckernel_module(train
  SOURCES
    export.cpp lora.cpp optimizer_graph.cpp parameter_store.cpp stored_form.cpp trainer.cpp
    base_model.cpp chat_tokens.cpp checkpoint.cpp data_reader.cpp dataset.cpp encoder.cpp feed.cpp
    initial_weights.cpp learner.cpp loss_plot.cpp metrics.cpp packing.cpp run.cpp run_folder.cpp
  PUBLIC ckernel_generate
  PRIVATE Boost::json)
