# Compares LIBRARY, whose version is VERSION, with the baseline of each release. With FREEZE it records this
# version instead, and with PLUGINS the headers and examples too. What has been recorded is never written again.
get_filename_component(name "${LIBRARY}" NAME_WE)
set(baseline "${CMAKE_CURRENT_LIST_DIR}/${name}-${VERSION}.abi")
set(current "${WORK}/${name}.abi")

# Handles are opaque, so only the types of the public headers count. No path of the build is kept.
execute_process(COMMAND abidw --headers-dir "${INCLUDE}" --drop-private-types --exported-interfaces-only
  --no-corpus-path --no-comp-dir-path --no-show-locs --short-locs --no-elf-needed --no-parameter-names
  --type-id-style hash --out-file "${current}" "${LIBRARY}" COMMAND_ERROR_IS_FATAL ANY)
file(STRINGS "${current}" members REGEX "<data-member")
if(NOT members)
  message(FATAL_ERROR "${LIBRARY} has no debug information, so a change to a type would go unseen")
endif()

if(FREEZE)
  if(NOT EXISTS "${baseline}")
    file(COPY_FILE "${current}" "${baseline}")
  endif()
  if(NOT PLUGINS)
    return()
  endif()
  file(STRINGS "${INCLUDE}/ckernel/backend.h" version REGEX "^#define CK_ABI_M")
  string(REGEX MATCHALL "[0-9]+" version "${version}")
  list(JOIN version . version)
  set(frozen "${CMAKE_CURRENT_LIST_DIR}/frozen/${version}")
  if(NOT EXISTS "${frozen}")
    file(COPY "${INCLUDE}/ckernel" "${PLUGINS}/example/example.c" "${PLUGINS}/fast_linear" DESTINATION "${frozen}"
      PATTERN CMakeLists.txt EXCLUDE PATTERN first_try.c EXCLUDE)
  endif()
  return()
endif()

file(GLOB releases "${CMAKE_CURRENT_LIST_DIR}/${name}-*.abi")
if(NOT releases)
  message(FATAL_ERROR "${name} has no baseline")
endif()
foreach(release IN LISTS releases)
  set(allowed)
  if(NOT release STREQUAL baseline)
    set(allowed --no-added-syms --leaf-changes-only --suppressions "${CMAKE_CURRENT_LIST_DIR}/growth.suppressions")
  endif()
  execute_process(COMMAND abidiff --no-default-suppression ${allowed} "${release}" "${current}" RESULT_VARIABLE differs)
  if(differs)
    message(FATAL_ERROR "The ABI differs from ${release}. It may only grow, and then its minor version rises.")
  endif()
endforeach()
