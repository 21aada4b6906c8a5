pkg_check_modules(HWLOC REQUIRED IMPORTED_TARGET hwloc)
ckernel_test(host SOURCES *_test.cpp LIBRARIES ckernel_host PkgConfig::HWLOC)
