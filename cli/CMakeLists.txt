find_package(CLI11 REQUIRED)
# Debian's CMake package for libzip fails unless libzip's tools are installed too.
find_library(ZIP_LIBRARY zip REQUIRED)
find_path(ZIP_INCLUDE_DIR zip.h REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(braze_command ${sources})
add_executable(Braze::command ALIAS braze_command)
target_link_libraries(braze_command PRIVATE
  braze braze_settings fmt::fmt CLI11::CLI11 ${ZIP_LIBRARY})
target_include_directories(braze_command SYSTEM PRIVATE ${ZIP_INCLUDE_DIR})
set_target_properties(braze_command PROPERTIES OUTPUT_NAME braze)
# Optimizing CLI11 takes many seconds of each build and saves microseconds.
set_property(SOURCE arguments.cpp PROPERTY COMPILE_OPTIONS -O0)

add_custom_target(braze_products DEPENDS braze braze_rt braze_rt_static braze_command)
