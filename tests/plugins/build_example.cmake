function(run_cmake)
  execute_process(COMMAND "${CMAKE_COMMAND}" ${ARGV} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

file(REMOVE_RECURSE "${WORK}")
file(COPY "${SOURCE}/" DESTINATION "${WORK}/source")
run_cmake(--install "${ENGINE_BUILD}" --component headers --prefix "${WORK}/prefix")
run_cmake(-S "${WORK}/source" -B "${WORK}/build" -G "${GENERATOR}" "-DCMAKE_PREFIX_PATH=${WORK}/prefix"
  "-DCMAKE_C_COMPILER=${COMPILER}" "-DCMAKE_C_FLAGS=-O2 -Wall -Wextra -Wpedantic -Werror")
run_cmake(--build "${WORK}/build")
