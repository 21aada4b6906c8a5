# Compares LIBRARY with its baseline. With FREEZE it writes the baseline instead, and with EXAMPLE too the
# frozen headers.
get_filename_component(name "${LIBRARY}" NAME_WE)
set(baseline "${CMAKE_CURRENT_LIST_DIR}/${name}.abi")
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
  file(COPY_FILE "${current}" "${baseline}")
  if(NOT EXAMPLE)
    return()
  endif()
  file(STRINGS "${INCLUDE}/ckernel/backend.h" version REGEX "^#define CK_ABI_M")
  string(REGEX MATCHALL "[0-9]+" version "${version}")
  list(JOIN version . version)
  file(REMOVE_RECURSE "${CMAKE_CURRENT_LIST_DIR}/frozen/${version}")
  file(COPY "${INCLUDE}/ckernel" "${EXAMPLE}" DESTINATION "${CMAKE_CURRENT_LIST_DIR}/frozen/${version}")
  return()
endif()

execute_process(COMMAND abidiff --no-default-suppression "${baseline}" "${current}" RESULT_VARIABLE differs)
if(differs)
  message(FATAL_ERROR "The ABI has changed. If it has only grown, raise its minor version and run ./dev freeze-abi.")
endif()
