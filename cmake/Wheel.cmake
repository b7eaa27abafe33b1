# What a wheel holds beside the Python sources.

include(${CMAKE_CURRENT_LIST_DIR}/Notices.cmake)

set_target_properties(braze_python braze PROPERTIES INSTALL_RPATH $ORIGIN)
set_target_properties(braze_command PROPERTIES INSTALL_RPATH $ORIGIN/..)
install(TARGETS braze_python braze braze_command
  LIBRARY DESTINATION braze RUNTIME DESTINATION braze/bin)
install(FILES python/_braze_command.py DESTINATION .)

# RE2 is opened by its name, which auditwheel would change.
file(REAL_PATH ${RE2_LIBRARY} re2)
string(REGEX MATCH "libre2[.]so[.][0-9]+" re2_name ${re2})
install(PROGRAMS ${re2} DESTINATION braze RENAME ${re2_name})

# `make wheel` bundles these.
install_notices(${SKBUILD_METADATA_DIR}/licenses/notices
  libbz2-1.0 libre2-dev libssl3 libzip-dev libzstd-dev)
