braze_layer(inspect USES braze_toolchain PRIVATE nlohmann_json::nlohmann_json ZLIB::ZLIB)

# Joins the files of page/web/ into viewer.inc, a string literal for page.cpp. This happens when
# CMake configures, so that clang-tidy finds it without a build.
set(scripts dom bir dump layout scene drawing viewport search listing inspector graph_view diff
  passes_view code_view main)
list(TRANSFORM scripts APPEND .js)
foreach(name page.html page.css ${scripts})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/web/${name})
endforeach()
foreach(name ${scripts})
  file(READ page/web/${name} text)
  string(APPEND script "${text}\n")
endforeach()
file(READ page/web/page.css style)
file(READ page/web/page.html page)
string(REPLACE "{{style}}" "${style}" page "${page}")
string(REPLACE "{{script}}" "${script}" page "${page}")
file(CONFIGURE OUTPUT viewer.inc CONTENT "R\"viewer(@page@)viewer\"" @ONLY)
set_property(SOURCE page/page.cpp PROPERTY INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})

# The limit on arithmetic is that of fused multiply-adds.
set_source_files_properties(profile/cpu_limits.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)
