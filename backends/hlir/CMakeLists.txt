ckernel_backend(hlir EMITTER ENTRY "${entry}"
  SOURCES
    attention.cpp lowering.cpp module.cpp node.cpp ops.cpp positions.cpp print_builder.cpp print_mlir.cpp
    print_project.cpp program.cpp table.cpp tensor_op.cpp text.cpp)
# Unlike a kernel it allocates and throws. table.cpp catches everything.
target_compile_options(ckernel_backend_hlir_kernels PRIVATE -fexceptions -frtti)

# The files that are the same in every emitted project go into the library as text.
foreach(name CMakeLists.txt device.cpp device.hpp main.cpp model.hpp runner.cpp runner.hpp scope.hpp)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS project/${name})
  file(READ project/${name} content)
  string(APPEND PROJECT_FILES "    {\"${name}\", R\"file(${content})file\"},\n")
endforeach()
configure_file(project_files.hpp.in project_files.hpp @ONLY)
target_include_directories(ckernel_backend_hlir_kernels PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
