file(STRINGS ../include/ckernel/ckernel.h api_version REGEX "^#define CK_API_M")
string(REGEX MATCHALL "[0-9]+" api_version "${api_version}")
list(GET api_version 0 api_major)
list(GET api_version 1 api_minor)

# This folder's headers, and the modules that they need.
ckernel_module(api PUBLIC ckernel_encode ckernel_generate)

ckernel_sources(sources *.cpp)
add_library(ckernel SHARED ${sources})
add_library(ckernel::ckernel ALIAS ckernel)
target_link_libraries(ckernel PUBLIC ckernel_abi PRIVATE ckernel_api)
target_compile_definitions(ckernel PRIVATE CKERNEL_VERSION="${PROJECT_VERSION}")
# What TBB keeps for a calling thread lasts until that ends, so the library must not be unloaded.
target_link_options(ckernel PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/ckernel.map,-z,nodelete")
set_target_properties(ckernel PROPERTIES
  VERSION ${api_major}.${api_minor}.0 SOVERSION ${api_major}
  LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/ckernel.map"
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR}")
add_dependencies(ckernel ckernel_backends)
add_dependencies(ckernel_programs ckernel)
