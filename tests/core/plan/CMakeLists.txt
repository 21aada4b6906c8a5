ckernel_test(plan SOURCES paging_test.cpp plan_test.cpp LIBRARIES ckernel_graphs ckernel_plan)
add_dependencies(test_plan backends)
