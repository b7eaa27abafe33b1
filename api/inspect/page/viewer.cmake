# Joins the files of web/ into viewer.inc, a string literal for page.cpp. This happens when CMake
# configures, so that clang-tidy finds it without a build.
function(embed_viewer)
  set(folder ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  set(scripts dom bir dump layout scene drawing viewport search listing inspector graph_view diff
    passes_view code_view main)
  list(TRANSFORM scripts APPEND .js)
  foreach(name page.html page.css ${scripts})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${folder}/web/${name})
  endforeach()
  foreach(name ${scripts})
    file(READ ${folder}/web/${name} text)
    string(APPEND script "${text}\n")
  endforeach()
  file(READ ${folder}/web/page.css style)
  file(READ ${folder}/web/page.html page)
  string(REPLACE "{{style}}" "${style}" page "${page}")
  string(REPLACE "{{script}}" "${script}" page "${page}")
  file(CONFIGURE OUTPUT viewer/viewer.inc CONTENT "R\"viewer(@page@)viewer\"" @ONLY)
  set_property(SOURCE ${folder}/page.cpp PROPERTY INCLUDE_DIRECTORIES
    ${CMAKE_CURRENT_BINARY_DIR}/viewer)
endfunction()
