# The system headers that nearly every file includes, parsed once: they are a third of the time of
# the compiler and of clang-tidy. CMake's own precompiled headers hold the checkout's path, which
# would keep checkouts from sharing the compiler's cache.

option(BRAZE_PARSE_HEADERS_ONCE "Precompile the standard headers (Release builds with clang)" OFF)

add_custom_target(braze_parsed_headers)

# braze_parsed_headers(NAME [FLAGS flag...] [HEADERS header...]) makes the target braze_parsed_NAME
# for sources that are compiled with those flags.
function(braze_parsed_headers name)
  cmake_parse_arguments(PARSED "" "" "FLAGS;HEADERS" ${ARGN})
  add_library(braze_parsed_${name} INTERFACE)
  target_compile_options(braze_parsed_${name} INTERFACE ${PARSED_FLAGS})
  if(NOT BRAZE_PARSE_HEADERS_ONCE)
    return()
  endif()

  set(headers algorithm array chrono cmath filesystem functional map memory memory_resource mutex
    numeric optional ranges set span string unordered_map unordered_set variant vector
    ${PARSED_HEADERS})
  list(TRANSFORM headers PREPEND --include=)
  separate_arguments(release_flags UNIX_COMMAND "${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_RELEASE}")
  # The input must lie outside the checkout, and be a plain file for ccache.
  find_file(ANY_SYSTEM_HEADER errno.h REQUIRED)
  set(file ${PROJECT_BINARY_DIR}/${name}.pch)
  add_custom_command(OUTPUT ${file} DEPFILE ${file}.d VERBATIM WORKING_DIRECTORY /
    COMMAND ${CMAKE_CXX_COMPILER} ${release_flags} -std=c++20 -fPIC -fvisibility=hidden
      -fvisibility-inlines-hidden -ffp-contract=off ${PARSED_FLAGS} ${headers}
      -fpch-instantiate-templates -Xclang -fno-pch-timestamp -MD -MF ${file}.d
      -x c++-header ${ANY_SYSTEM_HEADER} -o ${file})
  add_custom_target(braze_parse_${name} DEPENDS ${file})
  add_dependencies(braze_parsed_${name} braze_parse_${name})
  add_dependencies(braze_parsed_headers braze_parse_${name})
  target_compile_options(braze_parsed_${name} INTERFACE -fPIC "SHELL:-include-pch ${file}")
endfunction()

braze_parsed_headers(standard)
