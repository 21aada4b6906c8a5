add_library(ckernel_compat SHARED dispatch.cpp ir_v2.cpp layernorm.cpp mlp.cpp structs.cpp)
add_library(ckernel::compat ALIAS ckernel_compat)
target_include_directories(ckernel_compat PUBLIC
  "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/core/include/compat>" "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
target_link_libraries(ckernel_compat PRIVATE ckernel_dialect ckernel_runtime)
# The workers' threads outlive the last call, so the library must not be unloaded under them.
target_link_options(ckernel_compat PRIVATE
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/compat.map,-z,nodelete")
set_target_properties(ckernel_compat PROPERTIES
  VERSION 1.0.0 SOVERSION 1 EXPORT_NAME compat
  UNITY_BUILD OFF # its files mean different things by Buffer and Node
  LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/compat.map"
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR}")
add_dependencies(ckernel_compat ckernel_backends)
add_dependencies(ckernel_programs ckernel_compat)
