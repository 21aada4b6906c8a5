ckernel_module(conformance
  SOURCES allocations.cpp case.cpp case_list.cpp conformance.cpp guarded.cpp inputs.cpp isolation.cpp
    precision.cpp reference_parts.cpp references.cpp rig.cpp tensor_op_reference.cpp
    training_references.cpp trial.cpp
  PUBLIC ckernel_plan
  PRIVATE ${CMAKE_DL_LIBS})
