# What both libraries hold. graph/ is for libbraze, and runtime_only/ for libbraze_rt.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(braze_api OBJECT ${sources})
target_link_libraries(braze_api PRIVATE
  braze_session nlohmann_json::nlohmann_json braze_parsed_standard)
set_property(SOURCE version.cpp PROPERTY COMPILE_DEFINITIONS BRAZE_VERSION="${PROJECT_VERSION}")

# braze_library(NAME SHARED|STATIC layer...) makes one of the libraries that programs link. It takes
# the layers' objects, since an archive cannot hold other archives.
function(braze_library name kind)
  list(TRANSFORM ARGN REPLACE "(.+)" "$<TARGET_OBJECTS:braze_\\1>")
  add_library(${name} ${kind} ${ARGN})
  add_library(Braze::${name} ALIAS ${name})
  target_include_directories(${name} PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
  target_compile_features(${name} PUBLIC cxx_std_20)
  if(kind STREQUAL SHARED)
    # --as-needed drops fmt (see support/format.cpp), and Z3, which Debian's LLVM lists and never uses.
    target_link_options(${name} PRIVATE LINKER:--as-needed LINKER:--gc-sections
      LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
    set_property(TARGET ${name} PROPERTY LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
    # A wheel cannot hold the symbolic link.
    if(NOT SKBUILD)
      set_property(TARGET ${name} PROPERTY SOVERSION 0)
    endif()
  endif()
endfunction()

add_library(braze_runtime_only OBJECT runtime_only/no_toolchain.cpp)
target_link_libraries(braze_runtime_only PRIVATE braze_session braze_parsed_standard)
set(lower_layers support ir interpreter runtime session api)

braze_library(braze_rt SHARED ${lower_layers} runtime_only)
target_link_libraries(braze_rt PRIVATE fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(braze_rt PRIVATE LINKER:--no-undefined)
braze_library(braze_rt_static STATIC ${lower_layers} runtime_only)
target_link_libraries(braze_rt_static INTERFACE stdc++ m pthread ${CMAKE_DL_LIBS})
set_target_properties(braze_rt_static PROPERTIES
  OUTPUT_NAME braze_rt ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})

if(NOT BRAZE_BUILD_COMPILER)
  return()
endif()

braze_library(braze SHARED session api toolchain inspect)
file(GLOB graph_sources CONFIGURE_DEPENDS graph/*.cpp)
target_sources(braze PRIVATE ${graph_sources})
# RE2 is opened at run time. It is listed so that a package of this library brings it along.
target_link_libraries(braze PRIVATE braze_inspect braze_parsed_standard
  -Wl,--push-state,--no-as-needed ${RE2_LIBRARY} -Wl,--pop-state)
# The compile cache tells one build from another by this.
target_link_options(braze PRIVATE LINKER:--build-id=sha1)
# See toolchain/exit_handlers.cpp.
target_link_options(braze PRIVATE LINKER:--wrap=__cxa_atexit)
