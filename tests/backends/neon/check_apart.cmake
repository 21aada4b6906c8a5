# Fails if a file that is compiled for an extension defines a weak symbol, which the linker could give to
# baseline code. Those of a template over one of the file's own types cannot be confused.
list(FILTER OBJECTS INCLUDE REGEX "/(dotprod|i8mm)\\.cpp\\.o$")
list(LENGTH OBJECTS count)
if(NOT count EQUAL 2)
  message(FATAL_ERROR "expected the objects of two extensions, but found: ${OBJECTS}")
endif()
execute_process(COMMAND "${NM}" --defined-only ${OBJECTS} OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL " W [^\n]+" weak "${symbols}")
list(FILTER weak EXCLUDE REGEX "_GLOBAL__N_")
if(weak)
  message(FATAL_ERROR "baseline code could get these functions:${weak}")
endif()
