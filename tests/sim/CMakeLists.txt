# The test driver: a libcuda.so.1 that executes PTX on the CPU. It is never installed.

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(braze_sim_cuda SHARED ${sources})
# Registers are untyped memory, and PTX's integers wrap.
set(flags -O2 -fno-strict-aliasing -fwrapv -fno-math-errno)
set_target_properties(braze_sim_cuda PROPERTIES
  PREFIX lib OUTPUT_NAME cuda SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/sim)

# It runs only where it was built, so it may use that CPU's vectors and FMA.
if(NOT CMAKE_CROSSCOMPILING)
  include(CheckCXXSourceRuns)
  check_cxx_source_runs(
    "int main() { return !(__builtin_cpu_supports(\"avx2\") && __builtin_cpu_supports(\"fma\")); }"
    BRAZE_HOST_HAS_AVX2)
endif()
if(BRAZE_HOST_HAS_AVX2)
  list(APPEND flags -mavx2 -mfma -mf16c)
endif()
braze_parsed_headers(sim FLAGS ${flags})
target_link_libraries(braze_sim_cuda PRIVATE braze_settings braze_parsed_sim Threads::Threads)

if(TARGET braze_products)
  add_dependencies(braze_products braze_sim_cuda)
endif()
