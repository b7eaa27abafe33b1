# LLVM is linked statically, because host programs may carry another copy.
llvm_map_components_to_libnames(llvm_libraries
  X86CodeGen X86Desc X86Info AArch64CodeGen AArch64Desc AArch64Info
  NVPTXCodeGen NVPTXDesc NVPTXInfo JITLink TargetParser)

braze_layer(compiler USES braze_passes braze_runtime PRIVATE ${llvm_libraries} Threads::Threads)

file(GLOB llvm_sources llvm/*.cpp)
set_source_files_properties(${llvm_sources} PROPERTIES COMPILE_OPTIONS "-isystem${LLVM_INCLUDE_DIRS}")
