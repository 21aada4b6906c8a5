add_library(ckernel_abi INTERFACE)
target_include_directories(ckernel_abi INTERFACE "${CMAKE_CURRENT_SOURCE_DIR}/include")
install(DIRECTORY include/ckernel TYPE INCLUDE COMPONENT headers)

foreach(module support ir ops loops plan runtime einsum model text chat generate train)
  add_subdirectory(${module})
endforeach()
