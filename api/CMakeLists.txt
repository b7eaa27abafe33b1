find_package(nlohmann_json REQUIRED)

# What both libraries hold. It reaches the importers and the compiler only through toolchain.h.
set(session_sources
  artifact background c_api entropy error file_copy model_files output_buffers plan_choice program_builder
  program_cache report session session_options signature size_assumptions specialization tensor
  values variables variants version weight_store)
list(TRANSFORM session_sources REPLACE "(.+)" "${CMAKE_CURRENT_SOURCE_DIR}/\\1.cpp")
add_library(braze_session OBJECT ${session_sources})
target_include_directories(braze_session PUBLIC include)
target_link_libraries(braze_session PUBLIC braze_ir
  PRIVATE nlohmann_json::nlohmann_json braze_parsed_standard)
set_property(SOURCE version.cpp PROPERTY COMPILE_DEFINITIONS BRAZE_VERSION="${PROJECT_VERSION}")

# braze_library(NAME SHARED|STATIC source...) makes one of the libraries that programs link.
function(braze_library name kind)
  add_library(${name} ${kind} ${ARGN} $<TARGET_OBJECTS:braze_session>)
  add_library(Braze::${name} ALIAS ${name})
  target_include_directories(${name} PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
  target_compile_features(${name} PUBLIC cxx_std_20)
  if(kind STREQUAL SHARED)
    # --as-needed drops fmt (see ir/format.cpp), and Z3, which Debian's LLVM lists and never uses.
    target_link_options(${name} PRIVATE LINKER:--as-needed LINKER:--gc-sections
      LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
    set_property(TARGET ${name} PROPERTY LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
    # A wheel cannot hold the symbolic link.
    if(NOT SKBUILD)
      set_property(TARGET ${name} PROPERTY SOVERSION 0)
    endif()
  endif()
endfunction()

# The runtime library has the layers' objects, since an archive cannot hold other archives.
set(file_sources file_bytes foreign_files graph_ports input_types tensorflow_files)
list(TRANSFORM file_sources REPLACE "(.+)" "${PROJECT_SOURCE_DIR}/importers/\\1.cpp")
add_library(braze_no_toolchain OBJECT toolchain/absent.cpp ${file_sources})
target_link_libraries(braze_no_toolchain PRIVATE braze_session braze_parsed_standard)
set(runtime_objects
  $<TARGET_OBJECTS:braze_no_toolchain> $<TARGET_OBJECTS:braze_runtime>
  $<TARGET_OBJECTS:braze_interpreter> $<TARGET_OBJECTS:braze_ir>)
braze_library(braze_rt SHARED ${runtime_objects})
target_link_libraries(braze_rt PRIVATE fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(braze_rt PRIVATE LINKER:--no-undefined)
braze_library(braze_rt_static STATIC ${runtime_objects})
target_link_libraries(braze_rt_static INTERFACE stdc++ m pthread ${CMAKE_DL_LIBS})
set_target_properties(braze_rt_static PROPERTIES
  OUTPUT_NAME braze_rt ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})

if(NOT BRAZE_BUILD_COMPILER)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp graph/*.cpp inspect/*.cpp inspect/page/*.cpp)
list(REMOVE_ITEM sources ${session_sources})
braze_library(braze SHARED ${sources} toolchain/present.cpp)
include(inspect/page/viewer.cmake)
embed_viewer()
# RE2 is opened at run time. It is listed so that a package of this library brings it along.
target_link_libraries(braze PRIVATE
  braze_importers braze_compiler braze_runtime nlohmann_json::nlohmann_json braze_parsed_standard
  ZLIB::ZLIB -Wl,--push-state,--no-as-needed ${RE2_LIBRARY} -Wl,--pop-state)
# The compile cache tells one build from another by this.
target_link_options(braze PRIVATE LINKER:--build-id=sha1)
# See exit_handlers.cpp.
target_link_options(braze PRIVATE LINKER:--wrap=__cxa_atexit)

# Apart from libbraze, so that host programs need no libzip.
if(BRAZE_BUILD_COMMAND)
  add_subdirectory(files)
endif()
