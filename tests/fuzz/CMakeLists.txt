add_library(braze_fuzzing STATIC EXCLUDE_FROM_ALL harness.cpp mutators.cpp)
target_link_libraries(braze_fuzzing
  PUBLIC braze_importers braze_passes braze_rt_static braze_parsed_standard PRIVATE protozero)

if(NOT BRAZE_SANITIZE)
  # Not built, but linted.
  file(GLOB fuzzer_sources CONFIGURE_DEPENDS *_fuzzer.cpp)
  target_sources(braze_fuzzing PRIVATE ${fuzzer_sources})
  return()
endif()

# What -fsanitize=fuzzer-no-link stands for; that flag would need parsed headers of its own. Only
# the readers report their comparisons, since that slows loops over elements several times.
set(count_edges -fsanitize-coverage=inline-8bit-counters,pc-table)
set(report_comparisons -fsanitize-coverage=trace-cmp)
foreach(layer support ir formulas interpreter importers passes runtime session)
  target_compile_options(braze_${layer} PRIVATE ${count_edges})
endforeach()
foreach(layer support ir importers runtime session)
  target_compile_options(braze_${layer} PRIVATE ${report_comparisons})
endforeach()

# braze_fuzzer(NAME source...) makes fuzz/NAME_fuzzer.
add_custom_target(fuzzers)
function(braze_fuzzer name)
  add_executable(${name}_fuzzer EXCLUDE_FROM_ALL ${ARGN})
  target_link_libraries(${name}_fuzzer PRIVATE braze_fuzzing)
  target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer -static-libsan)
  set_target_properties(${name}_fuzzer PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fuzz)
  add_dependencies(fuzzers ${name}_fuzzer)
endfunction()

braze_fuzzer(onnx protobuf_fuzzer.cpp)
braze_fuzzer(graph_def protobuf_fuzzer.cpp)
braze_fuzzer(text text_fuzzer.cpp)
braze_fuzzer(artifact artifact_fuzzer.cpp)
braze_fuzzer(numpy numpy_fuzzer.cpp ../../cli/files/npy.cpp ../../cli/files/npz.cpp
  ../../cli/files/pickled_texts.cpp)
target_compile_options(numpy_fuzzer PRIVATE ${count_edges} ${report_comparisons})
target_link_libraries(numpy_fuzzer PRIVATE ${ZIP_LIBRARY})
