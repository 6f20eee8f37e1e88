# The program, the shared library, its headers, a pkg-config file and a CMake package. The result can be moved, and
# loads its libraries from where the build found them; packaging/install.ts adds those.
include(CMakePackageConfigHelpers)

install(TARGETS gunnel_cli)
install(TARGETS gunnel_shared EXPORT gunnel)
install(DIRECTORY include/ TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/gunnel)
install(EXPORT gunnel NAMESPACE gunnel:: FILE gunnel-config.cmake DESTINATION ${package_folder})
# A program that was written for an earlier version compiles against this one.
write_basic_package_version_file(gunnel-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/gunnel-config-version.cmake DESTINATION ${package_folder})

file(RELATIVE_PATH include_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/gunnel.pc.in gunnel.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/gunnel.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
