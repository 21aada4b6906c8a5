find_package(OpenSSL 3.0 REQUIRED COMPONENTS Crypto)

foreach(name chat.html chat.css markdown.js client.js chat.js)
  string(MAKE_C_IDENTIFIER ${name} variable)
  file(READ ${name} ${variable})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${name})
endforeach()
configure_file(page_sources.hpp.in page_sources.hpp @ONLY)

ckernel_module(page
  SOURCES *.cpp
  PRIVATE ckernel_support OpenSSL::Crypto)
target_include_directories(ckernel_page PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
