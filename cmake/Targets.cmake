# Compiler settings, and the three kinds of target: module, backend and program.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

# Most of the time goes into the standard library's templates, so each target is compiled as one file.
# Names in a target's anonymous namespaces must therefore differ. The kernels' need not.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
endif()
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
add_compile_options("-fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=")

# Contraction is off so that results do not depend on where a compiler chooses to fuse.
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers -ffp-contract=off)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  add_compile_options(-Wno-restrict) # GCC 12 raises it on correct std::string code.
endif()
if(CKERNEL_WERROR)
  add_compile_options(-Werror)
endif()

# The build tree is laid out like an installation, so backends are found the same way in both.
set(CKERNEL_BACKEND_DIR "${CMAKE_INSTALL_LIBDIR}/ckernel/backends")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")

# Sources are patterns, which also match in subfolders, so that a new file needs no entry.
function(ckernel_sources result)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${ARGN})
  set(${result} ${files} PARENT_SCOPE)
endfunction()

# ckernel_module(NAME SOURCES ... PUBLIC ... PRIVATE ...) makes the library ckernel_NAME from the
# current folder. Its headers are reachable as "NAME/x.hpp" by the targets that link it and by no
# other, so that a wrong dependency fails the build.
function(ckernel_module name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;PUBLIC;PRIVATE")
  set(include_root "${PROJECT_BINARY_DIR}/modules/${name}")
  file(MAKE_DIRECTORY "${include_root}")
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}" "${include_root}/${name}" SYMBOLIC)
  if(arg_SOURCES)
    ckernel_sources(sources ${arg_SOURCES})
    add_library(ckernel_${name} STATIC ${sources})
    target_include_directories(ckernel_${name} PUBLIC "${include_root}")
    target_link_libraries(ckernel_${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
  else()
    add_library(ckernel_${name} INTERFACE)
    target_include_directories(ckernel_${name} INTERFACE "${include_root}")
    target_link_libraries(ckernel_${name} INTERFACE ${arg_PUBLIC})
  endif()
endfunction()

# ckernel_backend(NAME ENTRY entry.cpp SOURCES ... ISA flags... LIBRARIES ...) makes NAME.so.
# The ISA flags apply to SOURCES alone: the entry point must run on any CPU.
#   EXTENDS OTHER  adds that backend's headers, flags and compiled kernels.
#   EMULATED       installs it only with `--component emulation`.
#   EMITTER        marks one that runs nothing, and so is not built for every command.
function(ckernel_backend name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "EMULATED;EMITTER" "ENTRY;EXTENDS" "SOURCES;ISA;LIBRARIES")
  set(kernels ckernel_backend_${name}_kernels)
  add_library(${kernels} STATIC ${arg_SOURCES})
  if(NOT arg_EMITTER)
    # GCC inlines less as a file grows, and a register tile must be inlined whole.
    set_target_properties(${kernels} PROPERTIES UNITY_BUILD OFF)
  endif()
  target_compile_options(${kernels} PRIVATE ${arg_ISA} -fno-exceptions -fno-rtti)
  # A parent project may have no build type, and unoptimised kernels are of no use.
  target_compile_options(${kernels} PRIVATE $<$<OR:$<CONFIG:>,$<CONFIG:None>>:-O2>)
  target_include_directories(${kernels} PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}")
  target_link_libraries(${kernels} PRIVATE ckernel_sdk ${arg_LIBRARIES})
  if(arg_EXTENDS)
    # The other's archive comes second, so the linker has a table already and leaves that one out.
    set(other ckernel_backend_${arg_EXTENDS}_kernels)
    target_compile_options(${kernels} PRIVATE $<TARGET_PROPERTY:${other},COMPILE_OPTIONS>)
    target_include_directories(${kernels} PRIVATE $<TARGET_PROPERTY:${other},INCLUDE_DIRECTORIES>)
    target_link_libraries(${kernels} PRIVATE ${other})
  endif()

  add_library(ckernel_backend_${name} MODULE ${arg_ENTRY})
  target_link_libraries(ckernel_backend_${name} PRIVATE ckernel_abi ${kernels})
  target_link_options(ckernel_backend_${name} PRIVATE
    "LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/backend.map")
  set_target_properties(ckernel_backend_${name} PROPERTIES
    PREFIX "" OUTPUT_NAME ${name}
    LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/${CKERNEL_BACKEND_DIR}")
  add_dependencies(ckernel_backends ckernel_backend_${name})
  if(NOT arg_EMULATED AND NOT arg_EMITTER)
    add_dependencies(ckernel_cpu_backends ckernel_backend_${name})
  endif()
  set(component backend-${name})
  if(arg_EMULATED)
    set(component emulation EXCLUDE_FROM_ALL)
  endif()
  install(TARGETS ckernel_backend_${name} LIBRARY DESTINATION "${CKERNEL_BACKEND_DIR}" COMPONENT ${component})
endfunction()
add_custom_target(ckernel_backends)
add_custom_target(ckernel_cpu_backends)

# ckernel_program(NAME SOURCES ... LIBRARIES ...) makes an installed command.
function(ckernel_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  ckernel_sources(sources ${arg_SOURCES})
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES})
  add_dependencies(${name} ckernel_cpu_backends)
  add_dependencies(ckernel_programs ${name})
  install(TARGETS ${name} RUNTIME COMPONENT tools)
endfunction()
add_custom_target(ckernel_programs)

# Every target's name starts with "ck", to keep clear of a parent project's. Without one there are short names too.
if(PROJECT_IS_TOP_LEVEL)
  foreach(group backends programs)
    add_custom_target(${group})
    add_dependencies(${group} ckernel_${group})
  endforeach()
endif()
