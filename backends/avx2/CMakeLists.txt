ckernel_backend(avx2 ENTRY "${entry}" SOURCES table.cpp ISA -mavx2 -mfma -mf16c LIBRARIES ckernel_x86)

# Unrolled for every dtype and with a sanitizer's checks, these tiles take Clang over a quarter of an hour.
if(CKERNEL_SANITIZE)
  set_source_files_properties("${CMAKE_CURRENT_SOURCE_DIR}/../x86/products.cpp"
    "${CMAKE_CURRENT_SOURCE_DIR}/../x86/vnni.cpp" PROPERTIES COMPILE_OPTIONS -O0)
endif()
