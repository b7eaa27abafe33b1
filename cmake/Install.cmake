# What `cmake --install` and the Debian package hold.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
include(${CMAKE_CURRENT_LIST_DIR}/Notices.cmake)

set(config_dir ${CMAKE_INSTALL_LIBDIR}/cmake/Braze)

set(libraries braze_rt braze_rt_static)
if(BRAZE_BUILD_COMPILER)
  list(APPEND libraries braze)
endif()
install(TARGETS ${libraries} EXPORT Braze INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY api/include/braze TYPE INCLUDE)
if(BRAZE_BUILD_COMMAND)
  file(RELATIVE_PATH to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_target_properties(braze_command PROPERTIES
    EXPORT_NAME command INSTALL_RPATH $ORIGIN/${to_libraries})
  install(TARGETS braze_command EXPORT Braze)
endif()

install(EXPORT Braze NAMESPACE Braze:: FILE BrazeConfig.cmake DESTINATION ${config_dir})
write_basic_package_version_file(BrazeConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/BrazeConfigVersion.cmake DESTINATION ${config_dir})

# The paths in a .pc file start from its own folder, so that an installed tree can be moved.
file(RELATIVE_PATH to_headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
function(install_pkg_config library description)
  list(JOIN ARGN " " static_flags)
  configure_file(cmake/library.pc.in ${library}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${library}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()
install_pkg_config(braze_rt "Runs compiled tensor graphs" -lstdc++ -lm -lpthread -ldl)
if(BRAZE_BUILD_COMPILER)
  install_pkg_config(braze "Compiles and runs tensor graphs")
endif()

install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/braze RENAME copyright)
install_notices(${CMAKE_INSTALL_DATADIR}/doc/braze/notices)

if(PROJECT_IS_TOP_LEVEL AND BRAZE_BUILD_COMMAND)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_NAME braze)
  set(CPACK_PACKAGE_CONTACT "The Braze project")
  set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "JIT-compiling executor for tensor graphs")
  set(CPACK_PACKAGE_DESCRIPTION "The braze command, libbraze, libbraze_rt and their headers.")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
  # These are opened at run time, by a model that decodes images.
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libturbojpeg0, libwebp7")
  include(CPack)
endif()
