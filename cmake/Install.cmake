# All that is installed but the commands and the backends. Paths are relative, so a prefix can be moved.
include(CMakePackageConfigHelpers)

install(TARGETS ckernel ckernel_abi EXPORT ckernel LIBRARY COMPONENT library NAMELINK_COMPONENT development)
install(TARGETS ckernel_compat EXPORT ckernel_compat
  LIBRARY COMPONENT compat-library NAMELINK_COMPONENT compat-development)
install(DIRECTORY core/include/compat/ TYPE INCLUDE COMPONENT compat-development)
# A backend needs the headers alone.
foreach(component development headers)
  install(DIRECTORY core/include/ckernel TYPE INCLUDE COMPONENT ${component})
endforeach()
install(DIRECTORY schemas DESTINATION "${CMAKE_INSTALL_DATADIR}/ckernel" COMPONENT schemas)

get_target_property(programs ckernel_programs MANUALLY_ADDED_DEPENDENCIES)
list(FILTER programs EXCLUDE REGEX "^ckernel")
foreach(program IN LISTS programs)
  install(FILES packaging/man/${program}.1 DESTINATION "${CMAKE_INSTALL_MANDIR}/man1" COMPONENT tools)
  install(FILES packaging/completion/ckernel.bash RENAME ${program}
    DESTINATION "${CMAKE_INSTALL_DATADIR}/bash-completion/completions" COMPONENT tools)
  install(FILES packaging/completion/ckernel.fish RENAME ${program}.fish
    DESTINATION "${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d" COMPONENT tools)
endforeach()
install(FILES packaging/completion/ckernel.zsh RENAME _ckernel
  DESTINATION "${CMAKE_INSTALL_DATADIR}/zsh/site-functions" COMPONENT tools)

# The library's dependencies are private, so its targets are the whole package.
set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/ckernel")
install(EXPORT ckernel NAMESPACE ckernel:: FILE ckernelTargets.cmake DESTINATION "${package_dir}"
  COMPONENT development)
install(EXPORT ckernel_compat NAMESPACE ckernel:: FILE ckernelCompatTargets.cmake DESTINATION "${package_dir}"
  COMPONENT compat-development)
write_basic_package_version_file(ckernelConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/ckernelConfig.cmake "${PROJECT_BINARY_DIR}/ckernelConfigVersion.cmake"
  DESTINATION "${package_dir}" COMPONENT development)

file(RELATIVE_PATH include_from_lib "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(cmake/ckernel.pc.in ckernel.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/ckernel.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig"
  COMPONENT development)
configure_file(cmake/ckernel-compat.pc.in ckernel-compat.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/ckernel-compat.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig"
  COMPONENT compat-development)
