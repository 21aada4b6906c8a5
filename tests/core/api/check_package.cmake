# Installs the least that runs a model, moves the prefix, and builds the example against it as a stranger would.
function(run)
  execute_process(COMMAND ${ARGV} WORKING_DIRECTORY "${WORK}" OUTPUT_VARIABLE output
    OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(output "${output}" PARENT_SCOPE)
endfunction()

file(REMOVE_RECURSE "${WORK}")
file(COPY "${SOURCE}/tests/fixtures/models/llama/" "${SOURCE}/tests/fixtures/tokenizers/gpt2/tokenizer.json"
  DESTINATION "${WORK}/model")
foreach(component library development tools backend-scalar schemas)
  run("${CMAKE_COMMAND}" --install "${BUILD}" --component ${component} --prefix "${WORK}/first")
endforeach()
file(RENAME "${WORK}/first" "${WORK}/moved")
foreach(file ckernel/schemas/graph.schema.json man/man1/cktrain.1 bash-completion/completions/ckgraph)
  if(NOT EXISTS "${WORK}/moved/share/${file}")
    message(SEND_ERROR "share/${file} was not installed")
  endif()
endforeach()
run(moved/bin/ckrun model --prompt=1 --max-tokens=100 --json)
string(JSON expected GET "${output}" text)
string(STRIP "${expected}" expected)

function(check_program)
  run(${ARGV} model 1)
  string(STRIP "${output}" output)
  if(output STREQUAL "" OR NOT output STREQUAL expected)
    message(SEND_ERROR "${ARGV} wrote '${output}', and ckrun '${expected}'")
  endif()
endfunction()

set(configure "${CMAKE_COMMAND}" -G "${GENERATOR}" "-DCMAKE_C_COMPILER=${COMPILER}" "-DCMAKE_C_FLAGS=${FLAGS}")
run(${configure} -S "${SOURCE}/examples" -B with_cmake "-DCMAKE_PREFIX_PATH=${WORK}/moved")
run("${CMAKE_COMMAND}" --build with_cmake)
check_program(with_cmake/generate)

run("${CMAKE_COMMAND}" -E env "PKG_CONFIG_PATH=${WORK}/moved/${LIBDIR}/pkgconfig" pkg-config --cflags --libs ckernel)
separate_arguments(flags UNIX_COMMAND "${FLAGS} ${output}")
run("${COMPILER}" "${SOURCE}/examples/generate.c" ${flags} -o with_pkg_config)
check_program("${CMAKE_COMMAND}" -E env "LD_LIBRARY_PATH=moved/${LIBDIR}" ./with_pkg_config)

# The same targets exist in a parent project. Building it would take minutes, so it is only generated.
run(${configure} -S "${SOURCE}/tests/packaging/parent" -B parent "-DFETCHCONTENT_SOURCE_DIR_CKERNEL=${SOURCE}")
