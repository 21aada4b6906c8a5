# A test double of Enflame's SDK, under the real one's file names and with its libstdc++ ABI.
add_library(dtu_sdk STATIC builder.cpp compiler.cpp ops.cpp)
add_library(topsrt STATIC runtime.cpp)
foreach(library dtu_sdk topsrt)
  target_include_directories(${library} PUBLIC include include/hlir/builder include/tops_graph_compiler)
  target_compile_definitions(${library} PUBLIC _GLIBCXX_USE_CXX11_ABI=0)
  target_link_libraries(${library} PRIVATE ckernel_abi)
  # Emitted projects link to it, and are built without the flags of this build.
  target_compile_options(${library} PRIVATE -fno-sanitize=all)
endforeach()
