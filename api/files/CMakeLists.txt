# Debian's CMake package for libzip fails unless libzip's tools are installed too.
find_library(ZIP_LIBRARY zip REQUIRED)
find_path(ZIP_INCLUDE_DIR zip.h REQUIRED)

braze_layer(files USES braze PRIVATE fmt::fmt ${ZIP_LIBRARY})
target_include_directories(braze_files SYSTEM PRIVATE ${ZIP_INCLUDE_DIR})
