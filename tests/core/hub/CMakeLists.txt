find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(PkgConfig REQUIRED)
# Debian has it as a library, and Fedora as one header.
pkg_check_modules(HTTPLIB QUIET IMPORTED_TARGET cpp-httplib)
if(HTTPLIB_FOUND)
  add_library(httplib::httplib ALIAS PkgConfig::HTTPLIB)
else()
  find_package(httplib CONFIG REQUIRED)
endif()

ckernel_test(hub SOURCES *.cpp LIBRARIES ckernel_model httplib::httplib OpenSSL::Crypto)
add_dependencies(test_hub ckrun cktrain)
