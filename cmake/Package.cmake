# What `cmake --install` and CPack deliver. Installed files find each other by relative paths, so the tree can move.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# Sets a variable to the way from one installed folder to another.
function(frit_path_between variable from to)
  file(RELATIVE_PATH path ${from} ${to})
  string(REGEX REPLACE "/$" "" path "${path}")
  set(${variable} ${path} PARENT_SCOPE)
endfunction()

install(TARGETS frit EXPORT frit INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/frit TYPE INCLUDE)
install(FILES README.md ${FRIT_NOTICES} TYPE DOC)
install(DIRECTORY docs TYPE DOC)

if(FRIT_BUILD_PROGRAMS)
  frit_path_between(libraries_from_programs ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_target_properties(frit-cli frit-bench PROPERTIES INSTALL_RPATH $ORIGIN/${libraries_from_programs})
  install(TARGETS frit-cli frit-bench)
endif()

# No dependency shows in the API, so the exported target is the whole CMake package.
install(EXPORT frit NAMESPACE frit:: FILE frit-config.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/frit)
write_basic_package_version_file(frit-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/frit-config-version.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/frit)

frit_path_between(prefix_from_pkgconfig ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
frit_path_between(libraries_from_prefix ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_LIBDIR})
frit_path_between(headers_from_prefix ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/frit.pc.in frit.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/frit.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# A build has one CPack configuration, which belongs to the top project.
if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "The Frit developers" CACHE STRING "The maintainer of the .deb")
  set(CPACK_PACKAGE_DESCRIPTION "Frit queues a framework's tensor ops, fuses them into kernels that it compiles,\n\
and replays hot segments as device graphs.")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION libs)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)  # This also makes it run ldconfig.
  include(CPack)
endif()
