# Cross-builds for AArch64 with clang and Debian's libstdc++-12-dev-arm64-cross.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER_TARGET aarch64-linux-gnu)
set(CMAKE_CXX_COMPILER_TARGET aarch64-linux-gnu)

# The runtime opens RE2 by names that are read from its library, and this machine's has the same.
file(GLOB host_libraries /usr/lib/*-linux-gnu)
find_library(RE2_LIBRARY re2 PATHS ${host_libraries})
