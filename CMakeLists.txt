cmake_minimum_required(VERSION 3.25)
project(Braze VERSION 0.1.0 LANGUAGES C CXX)

include(CMakeDependentOption)
option(BRAZE_BUILD_COMPILER "Build libbraze, and not only libbraze_rt" ON)
cmake_dependent_option(BRAZE_BUILD_COMMAND "Build the braze command" ON BRAZE_BUILD_COMPILER OFF)
cmake_dependent_option(BRAZE_BUILD_PYTHON "Build the Python package" OFF BRAZE_BUILD_COMPILER OFF)
cmake_dependent_option(BRAZE_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL}
  BRAZE_BUILD_COMPILER OFF)
option(BRAZE_INSTALL "Make the install rules" ${PROJECT_IS_TOP_LEVEL})
option(BRAZE_WARNINGS_AS_ERRORS "Treat compiler warnings as errors" OFF)
option(BRAZE_SANITIZE "Build with ASan and UBSan, and build the fuzzers (needs clang)" OFF)

if(BRAZE_SANITIZE)
  include(cmake/Sanitizers.cmake)
endif()
include(cmake/ParsedHeaders.cmake)
include(cmake/Layers.cmake)
include(cmake/Dependencies.cmake)

add_subdirectory(ir)
add_subdirectory(interpreter)
add_subdirectory(runtime)
if(BRAZE_BUILD_COMPILER)
  add_subdirectory(importers)
  add_subdirectory(passes)
  add_subdirectory(compiler)
endif()
add_subdirectory(api)

if(BRAZE_BUILD_COMMAND)
  add_subdirectory(cli)
endif()

if(BRAZE_BUILD_PYTHON)
  add_subdirectory(python)
endif()

# The test driver is also the way to try GPU code without a GPU, so it comes with the command.
if(BRAZE_BUILD_TESTS OR (BRAZE_BUILD_COMMAND AND PROJECT_IS_TOP_LEVEL AND NOT SKBUILD))
  add_subdirectory(tests/sim)
endif()

if(BRAZE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

if(SKBUILD)
  include(cmake/Wheel.cmake)
elseif(BRAZE_INSTALL)
  include(cmake/Install.cmake)
endif()
