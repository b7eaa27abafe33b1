# xxHash is compiled in.
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
braze_layer(support USES fmt::fmt PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(braze_support SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
