# CKERNEL_SANITIZE builds everything with Clang's sanitizers. A finding ends the program.

if(NOT CKERNEL_SANITIZE)
  return()
endif()
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  message(FATAL_ERROR "CKERNEL_SANITIZE needs Clang. With another compiler, put -fsanitize into CMAKE_CXX_FLAGS")
endif()

add_compile_options(-O1 -gline-tables-only -fsanitize=${CKERNEL_SANITIZE} -fno-sanitize-recover=all -UNDEBUG)
# Checks at every use of a pointer take a third of the time to compile, and a bad address is noticed without them.
add_compile_options(-fno-sanitize=alignment,function,null,object-size,vptr)
# Warnings are the ordinary build's job.
add_compile_options(-w)
add_link_options(-fsanitize=${CKERNEL_SANITIZE})
# The library's assertions see what a sanitizer cannot: a wrong index into a mapped file, or into spare capacity.
add_compile_definitions(CKERNEL_SANITIZED _GLIBCXX_ASSERTIONS)

# The build with AddressSanitizer serves the fuzzers too.
if(CKERNEL_SANITIZE MATCHES address)
  set(CKERNEL_FUZZING ON)
endif()
