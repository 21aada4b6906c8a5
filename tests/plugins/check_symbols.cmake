# Fails unless each library that PATTERN matches exports only the entry point and has no dynamic initialiser.
file(GLOB libraries "${PATTERN}")
if(NOT libraries)
  message(FATAL_ERROR "nothing matches ${PATTERN}")
endif()

foreach(library IN LISTS libraries)
  execute_process(COMMAND "${NM}" --dynamic --defined-only --format=just-symbols "${library}"
    OUTPUT_VARIABLE exports COMMAND_ERROR_IS_FATAL ANY)
  if(NOT exports STREQUAL "ckernel_backend\n")
    message(SEND_ERROR "${library} exports:\n${exports}")
  endif()

  # The C runtime has one entry of its own.
  execute_process(COMMAND "${READELF}" --dynamic "${library}" OUTPUT_VARIABLE tags COMMAND_ERROR_IS_FATAL ANY)
  if(tags MATCHES "\\(INIT_ARRAYSZ\\) +([0-9]+)" AND CMAKE_MATCH_1 GREATER 8)
    message(SEND_ERROR "${library} has a dynamic initialiser")
  endif()
endforeach()
