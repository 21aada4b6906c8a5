# Holds today's build against what has been released. `./dev freeze-abi` records a release.
set(include "${PROJECT_SOURCE_DIR}/core/include")
set(script_arguments "-DLIBRARY=$<TARGET_FILE:ckernel>" "-DINCLUDE=${include}" "-DWORK=${CMAKE_CURRENT_BINARY_DIR}")

add_test(NAME library_symbols COMMAND "${CMAKE_COMMAND}" ${script_arguments} "-DNM=${CMAKE_NM}"
  "-DREADELF=${CMAKE_READELF}" -P "${CMAKE_CURRENT_SOURCE_DIR}/check_symbols.cmake")

# abidiff sees types only through debug information.
target_compile_options(ckernel PRIVATE -g)
target_compile_options(ckernel_compat PRIVATE -g)
foreach(library ckernel ckernel_compat)
  get_target_property(version ${library} VERSION)
  string(REGEX REPLACE "\\.[0-9]+$" "" ${library}_version "${version}")
endforeach()
set(baseline "${CMAKE_COMMAND}" ${script_arguments} -DVERSION=${ckernel_version}
  "-DPLUGINS=${PROJECT_SOURCE_DIR}/plugins")
set(compat_baseline "${CMAKE_COMMAND}" "-DLIBRARY=$<TARGET_FILE:ckernel_compat>" -DVERSION=${ckernel_compat_version}
  "-DINCLUDE=${PROJECT_SOURCE_DIR}/core/include/compat" "-DWORK=${CMAKE_CURRENT_BINARY_DIR}")
add_custom_target(freeze_abi
  COMMAND ${baseline} -DFREEZE=ON -P "${CMAKE_CURRENT_SOURCE_DIR}/baseline.cmake"
  COMMAND ${compat_baseline} -DFREEZE=ON -P "${CMAKE_CURRENT_SOURCE_DIR}/baseline.cmake")
add_dependencies(freeze_abi ckernel ckernel_compat)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_test(NAME compat_abi COMMAND ${compat_baseline} -P "${CMAKE_CURRENT_SOURCE_DIR}/baseline.cmake")
  add_test(NAME library_abi COMMAND ${baseline} -P "${CMAKE_CURRENT_SOURCE_DIR}/baseline.cmake")
  # A sanitized build has line tables alone.
  set_tests_properties(compat_abi library_abi PROPERTIES LABELS unsanitized)
endif()

# Each folder has the headers and the example backends as they were in that version of the ABI.
file(GLOB versions CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/frozen" frozen/*)
foreach(version IN LISTS versions)
  set(frozen "${CMAKE_CURRENT_SOURCE_DIR}/frozen/${version}")
  set(backend frozen_backend_${version})
  add_library(${backend} MODULE "${frozen}/example.c")
  target_include_directories(${backend} PRIVATE "${frozen}")
  target_link_libraries(${backend} PRIVATE m)
  set_target_properties(${backend} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

  add_test(NAME frozen_${version}_conforms COMMAND ckconform "--backend=$<TARGET_FILE:${backend}>")
  add_test(NAME frozen_${version}_generates COMMAND ckrun "--backend=$<TARGET_FILE:${backend}>"
    "${PROJECT_SOURCE_DIR}/plugins/example/graph.json" --random-weights 1 --tokens 1,2,3 --max-tokens 4)
  add_test(NAME frozen_${version}_constants COMMAND "${CMAKE_COMMAND}" ${script_arguments} "-DFROZEN=${frozen}"
    "-DCOMPILER=${CMAKE_C_COMPILER}" -P "${CMAKE_CURRENT_SOURCE_DIR}/check_constants.cmake")

  # The second example has a plan, and shares a built-in layout.
  file(GLOB fast_sources "${frozen}/fast_linear/*.c")
  if(fast_sources)
    set(fast frozen_fast_linear_${version})
    add_library(${fast} MODULE ${fast_sources})
    target_include_directories(${fast} PRIVATE "${frozen}")
    set_target_properties(${fast} PROPERTIES EXPORT_COMPILE_COMMANDS OFF UNITY_BUILD OFF)
    if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
      set_source_files_properties("${frozen}/fast_linear/multiply.c" PROPERTIES COMPILE_OPTIONS "-mavx2;-mfma")
    endif()
    add_test(NAME frozen_${version}_fast_conforms COMMAND ckconform "--backend=$<TARGET_FILE:${fast}>" --suite small)
  endif()
endforeach()

# A plugin that keeps the KV cache, which the example does not.
add_library(attention_plugin MODULE attention_plugin.c)
target_include_directories(attention_plugin PRIVATE frozen/1.0)
target_link_libraries(attention_plugin PRIVATE m)
set_target_properties(attention_plugin PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
add_test(NAME frozen_attention_conforms COMMAND ckconform "--backend=$<TARGET_FILE:attention_plugin>" --suite small)
ckernel_test(frozen_attention SOURCES attention_plugin_test.cpp LIBRARIES ckernel_models)
target_compile_definitions(test_frozen_attention PRIVATE CKERNEL_ATTENTION_PLUGIN="$<TARGET_FILE:attention_plugin>")
add_dependencies(test_frozen_attention attention_plugin backends)
