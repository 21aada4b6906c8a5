pkg_check_modules(HWLOC REQUIRED IMPORTED_TARGET hwloc>=2.8)

ckernel_module(host
  SOURCES *.cpp
  PUBLIC ckernel_abi ckernel_support
  PRIVATE Boost::headers PkgConfig::HWLOC ${CMAKE_DL_LIBS})
file(RELATIVE_PATH backends_from_core
  "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}/ckernel/backends")
target_compile_definitions(ckernel_host PRIVATE
  BOOST_DLL_USE_STD_FS CKERNEL_BACKENDS_FROM_CORE="${backends_from_core}")
