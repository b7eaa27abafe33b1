find_package(Catch2 REQUIRED)

if(Catch2_VERSION_MAJOR GREATER_EQUAL 3)
  add_library(braze_test_main INTERFACE)
  target_link_libraries(braze_test_main INTERFACE Catch2::Catch2WithMain)
  set(catch_header catch2/catch_test_macros.hpp)
else()
  add_library(braze_test_main OBJECT support/main.cpp)
  target_compile_options(braze_test_main PRIVATE -O0)
  target_link_libraries(braze_test_main PUBLIC Catch2::Catch2)
  set(catch_header catch2/catch.hpp)
endif()

# The time goes into the code under test, so optimizing the tests only slows the build.
braze_parsed_headers(tests FLAGS -O0 HEADERS ${catch_header} random)

file(GLOB random_graph_sources CONFIGURE_DEPENDS support/random/*.cpp)
add_library(braze_test_support STATIC
  support/tensors.cpp support/samples.cpp support/random_graph.cpp support/random_placement.cpp
  support/attention_graphs.cpp ${random_graph_sources})
target_link_libraries(braze_test_support PUBLIC braze_ir PRIVATE braze_parsed_standard)

# braze_test(NAME target...) makes one test program from the sources in the folder NAME.
function(braze_test name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp)
  add_executable(${name}_tests ${sources})
  target_link_libraries(${name}_tests PRIVATE braze_test_main braze_parsed_tests ${ARGN})
  target_compile_definitions(${name}_tests PRIVATE BRAZE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  set_target_properties(${name}_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_test(NAME ${name} COMMAND ${name}_tests)
endfunction()

braze_test(ir braze_test_support)
braze_test(interpreter braze_interpreter braze_test_support Threads::Threads)
braze_test(api braze braze_settings Threads::Threads)
braze_test(stress braze braze_settings Threads::Threads)
set_tests_properties(api stress PROPERTIES ENVIRONMENT CUDA_VISIBLE_DEVICES=)
braze_test(device_buffers braze braze_sim_cuda braze_settings)
target_sources(stress_tests PRIVATE api/no_cache.cpp)
target_sources(device_buffers_tests PRIVATE api/no_cache.cpp)
target_link_options(device_buffers_tests PRIVATE LINKER:--disable-new-dtags)
set_tests_properties(device_buffers PROPERTIES
  ENVIRONMENT "CUDA_VISIBLE_DEVICES=0,1;SIM_CUDA_DEVICES=80,90")

# Only the layers that run on a session's threads, and the compiler's queue: the rest of a compile
# is one thread's work, and would double the time of the build.
if(BRAZE_THREAD_SANITIZER)
  set(sanitize -fsanitize=thread -O0 -g1)
  foreach(target braze_support braze_ir braze_interpreter braze_runtime braze_session braze_api
      stress_tests)
    target_compile_options(${target} PRIVATE ${sanitize})
  endforeach()
  set_property(SOURCE ../compiler/llvm/codegen_queue.cpp TARGET_DIRECTORY braze_compiler
    APPEND PROPERTY COMPILE_OPTIONS ${sanitize})
  target_link_options(stress_tests PRIVATE -fsanitize=thread)
endif()
braze_test(importers braze_importers braze_interpreter protozero)
braze_test(math braze_compiler)

add_library(braze_test_compiling STATIC support/compiled.cpp)
target_link_libraries(braze_test_compiling PUBLIC braze_compiler braze_interpreter braze_test_support)

# The op tests are part of the compiler's tests, for CPUs, and of the GPU's.
file(GLOB op_test_sources CONFIGURE_DEPENDS ops/*.cpp)
add_library(braze_op_tests OBJECT ${op_test_sources})
target_link_libraries(braze_op_tests PUBLIC braze_test_compiling Catch2::Catch2
  PRIVATE braze_parsed_tests)
braze_test(compiler braze_op_tests)
braze_test(passes braze_test_compiling)
braze_test(runtime braze_test_compiling Threads::Threads)

add_library(braze_test_gpus STATIC support/gpus.cpp)
target_link_libraries(braze_test_gpus PUBLIC braze_test_compiling braze_runtime ${CMAKE_DL_LIBS})
target_compile_definitions(braze_test_gpus PRIVATE BRAZE_TEST_DRIVER="$<TARGET_FILE:braze_sim_cuda>")
add_dependencies(braze_test_gpus braze_sim_cuda)
# Keeps Z3, which LLVM lists and nothing uses, out of the bundle of make gpu-check.
target_link_options(braze_test_gpus INTERFACE LINKER:--as-needed)

braze_test(test_driver braze_sim_cuda braze_settings Threads::Threads ${CMAKE_DL_LIBS})
# An RPATH comes before LD_LIBRARY_PATH, which may hold a real driver.
target_link_options(test_driver_tests PRIVATE LINKER:--disable-new-dtags)
include(test_driver/programs.cmake)

braze_test(cuda braze_test_gpus Threads::Threads)
find_path(CUDA_HEADER_DIR cuda.h HINTS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES include)
if(CUDA_HEADER_DIR)
  target_include_directories(cuda_tests SYSTEM PRIVATE ${CUDA_HEADER_DIR})
  target_compile_definitions(cuda_tests PRIVATE BRAZE_HAS_CUDA_HEADER)
endif()

braze_test(gpu braze_op_tests braze_test_gpus)

add_subdirectory(fuzz)
