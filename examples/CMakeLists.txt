# The C and C++ examples, as a project of their own that uses an installed Braze:
#
#   cmake -S examples -B build-examples -DCMAKE_PREFIX_PATH=PREFIX
#   cmake --build build-examples
cmake_minimum_required(VERSION 3.25)
project(BrazeExamples LANGUAGES C CXX)

find_package(Braze 0.1 REQUIRED)

set(model ${CMAKE_CURRENT_SOURCE_DIR}/digits/model.onnx)
add_custom_command(OUTPUT digits.o digits.h DEPENDS Braze::command ${model}
  COMMAND Braze::command compile ${model} --emit object -o digits.o)
add_executable(classify_with_object object_file/classify.c digits.o digits.h)
target_include_directories(classify_with_object PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

add_custom_command(OUTPUT digits.brz DEPENDS Braze::command ${model}
  COMMAND Braze::command compile ${model} -o digits.brz)
add_executable(classify_with_runtime runtime/classify.c digits.brz)
target_link_libraries(classify_with_runtime PRIVATE Braze::braze_rt)

add_executable(classify_with_static_runtime runtime/classify.c)
target_link_libraries(classify_with_static_runtime PRIVATE Braze::braze_rt_static)

add_executable(generate text_generation/generate.c)
target_link_libraries(generate PRIVATE Braze::braze_rt)

add_executable(build_graph graph_builder/layer.cpp)
target_link_libraries(build_graph PRIVATE Braze::braze)
