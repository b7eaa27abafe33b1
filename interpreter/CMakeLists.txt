find_library(RE2_LIBRARY re2 REQUIRED)
# stb is compiled in. The other two codecs are opened at run time, so only their headers are used.
find_path(STB_INCLUDE_DIR stb/stb_image.h REQUIRED)
find_path(TURBOJPEG_INCLUDE_DIR turbojpeg.h REQUIRED)
find_path(WEBP_INCLUDE_DIR webp/decode.h REQUIRED)

# Kernels move elements as integers of the same width. `omp simd` tells both compilers that a loop
# may run in place, and needs no OpenMP library.
braze_layer(interpreter USES braze_ir PRIVATE Threads::Threads ${CMAKE_DL_LIBS}
  FLAGS -fno-strict-aliasing -fno-math-errno -fopenmp-simd)
target_compile_options(braze_interpreter PRIVATE $<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>)
target_include_directories(braze_interpreter SYSTEM PRIVATE
  ${STB_INCLUDE_DIR} ${TURBOJPEG_INCLUDE_DIR} ${WEBP_INCLUDE_DIR} ${PROTOZERO_INCLUDE_DIR})

# So is RE2. It has only a C++ interface, whose mangled names differ between its releases.
function(find_re2_name macro pattern)
  file(STRINGS ${RE2_LIBRARY} name REGEX "^${pattern}$" LIMIT_COUNT 1)
  if(NOT name)
    message(FATAL_ERROR "${RE2_LIBRARY} holds no name like ${pattern}")
  endif()
  set_property(SOURCE kernels/opaque/texts/patterns.cpp APPEND PROPERTY
    COMPILE_DEFINITIONS ${macro}="${name}")
endfunction()
find_re2_name(BRAZE_RE2_FILE "libre2[.]so[.][0-9]+")
find_re2_name(BRAZE_RE2_CONSTRUCT "_ZN3re23RE2C1E.*7OptionsE")
find_re2_name(BRAZE_RE2_DESTROY "_ZN3re23RE2D1Ev")
find_re2_name(BRAZE_RE2_MATCH "_ZNK3re23RE25Match.*")

# Products may use fused multiply-add, which doubles their speed.
set_source_files_properties(kernels/gemm_tiles.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)
