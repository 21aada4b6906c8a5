# The Python package. Building it needs no Python: cffi reads the declarations when it is imported.
set(CKERNEL_PYTHON_DIR lib/python3/dist-packages CACHE STRING "Where the folder ckernel_llm is installed")

# The C API's declarations, without what cffi cannot read: comments, directives and inline functions.
set(headers "${PROJECT_SOURCE_DIR}/core/include/ckernel")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${headers}/dtype.h" "${headers}/ckernel.h")
file(READ "${headers}/dtype.h" dtypes)
file(READ "${headers}/ckernel.h" api)
string(REGEX REPLACE "static inline.*" "" dtypes "${dtypes}")
string(REGEX REPLACE "/\\*[^*]*\\*+([^/*][^*]*\\*+)*/" "" declarations "${dtypes}${api}")
string(REGEX REPLACE "#ifdef __cplusplus[^#]*#endif|#[^\n]*" "" declarations "${declarations}")
string(REGEX REPLACE "[ \r\n]+" " " declarations "${declarations}")

# The library is named by a relative path, so a prefix or a virtual environment can be moved.
function(write_binding file package_dir library_dir)
  file(RELATIVE_PATH to_library "${package_dir}" "${library_dir}")
  file(GENERATE OUTPUT "${file}" CONTENT
    "{\"library\": \"${to_library}/$<TARGET_SONAME_FILE_NAME:ckernel>\", \"declarations\": \"${declarations}\"}\n")
endfunction()

file(GLOB modules CONFIGURE_DEPENDS ckernel_llm/*.py ckernel_llm/py.typed)

# With this folder of the build tree in PYTHONPATH, the package runs from its sources.
set(in_build "${CMAKE_CURRENT_BINARY_DIR}/ckernel_llm")
file(MAKE_DIRECTORY "${in_build}")
foreach(module IN LISTS modules)
  cmake_path(GET module FILENAME name)
  file(CREATE_LINK "${module}" "${in_build}/${name}" SYMBOLIC)
endforeach()
write_binding("${in_build}/binding.json" "${in_build}" "${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR}")

if(SKBUILD)
  # In a wheel the package's folder is the prefix.
  set(destination .)
  get_target_property(commands ckernel_programs MANUALLY_ADDED_DEPENDENCIES)
  list(FILTER commands EXCLUDE REGEX "^ckernel")
  foreach(command IN LISTS commands)
    install(PROGRAMS command.py RENAME ${command} DESTINATION "${SKBUILD_SCRIPTS_DIR}" COMPONENT python)
  endforeach()
else()
  set(destination "${CKERNEL_PYTHON_DIR}/ckernel_llm")
  configure_file(METADATA.in METADATA @ONLY)
  install(FILES "${CMAKE_CURRENT_BINARY_DIR}/METADATA" COMPONENT python
    DESTINATION "${CKERNEL_PYTHON_DIR}/ckernel_llm-${PROJECT_VERSION}.dist-info")
endif()
cmake_path(ABSOLUTE_PATH destination BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}" NORMALIZE OUTPUT_VARIABLE installed)
write_binding("${CMAKE_CURRENT_BINARY_DIR}/binding.json" "${installed}" "${CMAKE_INSTALL_FULL_LIBDIR}")
install(FILES ${modules} "${CMAKE_CURRENT_BINARY_DIR}/binding.json" DESTINATION "${destination}" COMPONENT python)
