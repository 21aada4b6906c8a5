ckernel_module(plan
  SOURCES backend_ops.cpp backward.cpp explain.cpp fusion.cpp graph_editor.cpp kernel_choice.cpp last_rows.cpp lowering.cpp
          memory.cpp plan.cpp tensor_loops.cpp training_form.cpp
  PUBLIC ckernel_host ckernel_loops ckernel_ops)
