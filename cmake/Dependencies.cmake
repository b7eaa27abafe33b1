find_package(Threads REQUIRED)
find_package(nlohmann_json REQUIRED)

find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)
add_library(protozero INTERFACE)
target_include_directories(protozero SYSTEM INTERFACE ${PROTOZERO_INCLUDE_DIR})

if(BRAZE_BUILD_COMPILER)
  find_package(fmt REQUIRED)
  find_package(ZLIB REQUIRED)
  find_package(LLVM 22.1 REQUIRED CONFIG HINTS /usr/lib/llvm-22)
elseif(NOT TARGET fmt::fmt)
  # The runtime needs only the headers, so a cross-build needs no library of its target.
  find_path(FMT_INCLUDE_DIR fmt/core.h REQUIRED)
  add_library(fmt::fmt INTERFACE IMPORTED)
  target_include_directories(fmt::fmt INTERFACE ${FMT_INCLUDE_DIR})
endif()
