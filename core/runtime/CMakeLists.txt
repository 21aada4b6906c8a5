ckernel_module(runtime
  SOURCES engine.cpp executor.cpp pages.cpp profile.cpp program.cpp sequence.cpp session.cpp
    usual_step.cpp weight_store.cpp workers.cpp
  PUBLIC ckernel_plan
  PRIVATE TBB::tbb)
