# Where the CUDA toolkit is installed, the test driver is also tested on PTX that nvcc makes.

find_program(NVCC nvcc HINTS ENV CUDA_PATH PATH_SUFFIXES bin)
if(NOT NVCC)
  message(STATUS "No nvcc: the test driver is tested on the PTX in its tests only")
  return()
endif()

set(programs_ptx ${CMAKE_CURRENT_BINARY_DIR}/programs.ptx)
add_custom_command(OUTPUT ${programs_ptx}
  COMMAND ${NVCC} --ptx -arch=compute_80 -std=c++17 -I${PROJECT_SOURCE_DIR}
    ${CMAKE_CURRENT_LIST_DIR}/programs.cu -o ${programs_ptx}
  DEPENDS ${CMAKE_CURRENT_LIST_DIR}/programs.cu ${CMAKE_CURRENT_LIST_DIR}/scalar_mix.h)
target_sources(test_driver_tests PRIVATE ${programs_ptx})
target_compile_definitions(test_driver_tests PRIVATE PROGRAMS_PTX="${programs_ptx}")
