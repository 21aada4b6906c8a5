# Here speed is coverage.
add_compile_options(-O1)

add_library(ckernel_fuzzing STATIC fuzzer.cpp inputs.cpp mutator.cpp)
target_link_libraries(ckernel_fuzzing PUBLIC ckernel_support Boost::json PRIVATE ckernel_helpers)
target_compile_definitions(ckernel_fuzzing PRIVATE CKERNEL_SOURCE="${PROJECT_SOURCE_DIR}")

# Every build compiles the fuzzers, so that they keep up with the code. Only a sanitized one can link them.
function(ckernel_fuzzer name)
  if(CKERNEL_FUZZING)
    add_executable(fuzz_${name} ${name}_fuzzer.cpp)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    # The seeds alone: a search would make the result depend on chance.
    add_test(NAME fuzz_${name} COMMAND fuzz_${name} "${CMAKE_CURRENT_BINARY_DIR}/${name}-seeds" -runs=0)
  else()
    add_library(fuzz_${name} OBJECT ${name}_fuzzer.cpp)
  endif()
  target_link_libraries(fuzz_${name} PRIVATE ${ARGN} ckernel_fuzzing)
endfunction()

ckernel_fuzzer(chat ckernel_chat)
ckernel_fuzzer(checkpoint ckernel_train)
ckernel_fuzzer(config ckernel_model ckernel_ops)
ckernel_fuzzer(data ckernel_train)
ckernel_fuzzer(einsum ckernel_einsum)
ckernel_fuzzer(gguf ckernel_generate)
ckernel_fuzzer(graph ckernel_dialect ckernel_einsum ckernel_model)
ckernel_fuzzer(safetensors ckernel_model)
ckernel_fuzzer(sentencepiece ckernel_text)
ckernel_fuzzer(tokenizer ckernel_text)
ckernel_fuzzer(tokenizer_folder ckernel_text)
foreach(name checkpoint einsum graph)
  add_dependencies(fuzz_${name} ckernel_backend_scalar)
endforeach()
