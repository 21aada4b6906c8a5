add_library(ckernel_abi INTERFACE)
add_library(ckernel::abi ALIAS ckernel_abi)
set_target_properties(ckernel_abi PROPERTIES EXPORT_NAME abi)
target_include_directories(ckernel_abi INTERFACE
  "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>" "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")

if(CKERNEL_FUZZING)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

foreach(module support ir loops text chat grammar ops formats hub host autodiff plan model runtime language generate
    encode einsum convert train emit report api compat)
  add_subdirectory(${module})
endforeach()
