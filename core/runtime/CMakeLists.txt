ckernel_module(runtime
  SOURCES *.cpp
  PUBLIC ckernel_plan
  PRIVATE TBB::tbb)
if(CKERNEL_SANITIZE MATCHES thread)
  # Half of TBB's work is in its headers, and would seem to race without the other half.
  set_source_files_properties(workers.cpp PROPERTIES
    COMPILE_OPTIONS -fno-sanitize=thread COMPILE_DEFINITIONS CKERNEL_THREAD_SANITIZER)
endif()
