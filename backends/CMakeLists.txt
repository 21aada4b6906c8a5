set(entry "${CMAKE_CURRENT_SOURCE_DIR}/entry.cpp")

add_subdirectory(scalar)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_subdirectory(simd)
  add_subdirectory(avx2)
  add_subdirectory(avx512)
  add_subdirectory(emulation)
endif()
