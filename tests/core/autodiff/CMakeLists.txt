ckernel_test(autodiff SOURCES *.cpp LIBRARIES ckernel_autodiff ckernel_graphs ckernel_models)
add_dependencies(test_autodiff backends)
