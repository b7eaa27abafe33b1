# Settings shared by all of Braze's targets.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

add_library(braze_settings INTERFACE)
target_include_directories(braze_settings INTERFACE ${PROJECT_SOURCE_DIR})
# Contraction is off so that the interpreter's results do not depend on the C++ compiler.
target_compile_options(braze_settings INTERFACE
  -Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off
  $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>  # it misfires on std::variant
  $<$<BOOL:${BRAZE_WARNINGS_AS_ERRORS}>:-Werror>)

# braze_layer(NAME [USES target...] [PRIVATE target...] [FLAGS flag...]) makes the static library
# braze_NAME from every source file below the current folder.
function(braze_layer name)
  cmake_parse_arguments(LAYER "" "" "USES;PRIVATE;FLAGS" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(braze_${name} STATIC ${sources})
  set(parsed standard)
  if(LAYER_FLAGS)
    set(parsed ${name})
    braze_parsed_headers(${name} FLAGS ${LAYER_FLAGS})
  endif()
  target_link_libraries(braze_${name} PUBLIC braze_settings ${LAYER_USES}
    PRIVATE ${LAYER_PRIVATE} braze_parsed_${parsed})
endfunction()
