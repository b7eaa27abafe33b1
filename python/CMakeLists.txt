find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

set(package ${PROJECT_BINARY_DIR}/python/braze)

file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(braze_python NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN braze ${sources})
target_link_libraries(braze_python PRIVATE braze braze_settings Python::NumPy)
set_target_properties(braze_python PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})

# With links to the sources, the build folder holds a package that is never out of date.
file(MAKE_DIRECTORY ${package}/onnxruntime/capi ${package}/_tensorflow ${package}/torch)
set(modules_folder ${CMAKE_CURRENT_SOURCE_DIR}/braze)
file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${modules_folder} braze/*.py)
foreach(module IN LISTS modules)
  file(CREATE_LINK ${modules_folder}/${module} ${package}/${module} SYMBOLIC)
endforeach()

# PyTorch finds its back ends among the entry points of packages, which pip writes for a wheel.
set(metadata ${PROJECT_BINARY_DIR}/python/braze-${PROJECT_VERSION}.dist-info)
file(WRITE ${metadata}/METADATA "Metadata-Version: 2.1\nName: braze\nVersion: ${PROJECT_VERSION}\n")
file(WRITE ${metadata}/entry_points.txt "[torch_dynamo_backends]\nbraze = braze.torch:backend\n")
