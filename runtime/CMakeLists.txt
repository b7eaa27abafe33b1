# xxHash is compiled in.
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

braze_layer(runtime USES braze_ir PRIVATE braze_interpreter Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(braze_runtime SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
