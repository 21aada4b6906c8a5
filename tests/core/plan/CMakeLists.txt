ckernel_test(plan SOURCES plan_test.cpp LIBRARIES ckernel_graphs ckernel_plan)
add_dependencies(test_plan backends)
