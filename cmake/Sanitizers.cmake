# The build of `make sanitize` and `make fuzz`.

# The checks that are left out find only what ASan finds too, and lengthen the build.
string(APPEND CMAKE_CXX_FLAGS
  " -fsanitize=address,undefined -fno-sanitize=null,object-size,function -fno-sanitize-recover=all"
  " -D_GLIBCXX_ASSERTIONS -fno-omit-frame-pointer -gline-tables-only")

# Python can preload only the shared form of the sanitizers' runtime.
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-runtime-dir OUTPUT_VARIABLE sanitizer_folder
  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
add_link_options(-shared-libsan LINKER:-rpath,${sanitizer_folder})
