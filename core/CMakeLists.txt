add_library(ckernel_abi INTERFACE)
add_library(ckernel::abi ALIAS ckernel_abi)
set_target_properties(ckernel_abi PROPERTIES EXPORT_NAME abi)
target_include_directories(ckernel_abi INTERFACE
  "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>" "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")

if(CKERNEL_FUZZING)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

foreach(module support ir ops autodiff loops plan runtime einsum formats hub model text chat generate train emit)
  add_subdirectory(${module})
endforeach()
add_subdirectory(report)
add_subdirectory(api)
add_subdirectory(compat)
