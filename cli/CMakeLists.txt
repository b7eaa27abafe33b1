find_package(CLI11 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(braze_command ${sources})
add_executable(Braze::command ALIAS braze_command)
target_link_libraries(braze_command PRIVATE braze_files fmt::fmt CLI11::CLI11)
set_target_properties(braze_command PROPERTIES OUTPUT_NAME braze)
# Optimizing CLI11 takes many seconds of each build and saves microseconds.
set_property(SOURCE arguments.cpp PROPERTY COMPILE_OPTIONS -O0)

add_custom_target(braze_products DEPENDS braze braze_rt braze_rt_static braze_command)
