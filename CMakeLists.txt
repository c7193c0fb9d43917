cmake_minimum_required(VERSION 3.25)
project(hingefit VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Fast training of small neural networks on CPUs and GPUs")

option(HINGEFIT_CUDA "Build the CUDA engines, if the CUDA Toolkit is found" ON)
option(HINGEFIT_PROGRAM "Build the command line" ${PROJECT_IS_TOP_LEVEL})
option(HINGEFIT_INSTALL "Add the rules for installing and packaging" ${PROJECT_IS_TOP_LEVEL})
option(HINGEFIT_PYTHON "Build the Python module, and install the layout of its wheel" OFF)
option(HINGEFIT_TESTS "Build the tests" OFF)
option(HINGEFIT_BENCHMARKS "Build the Google Benchmark programs" OFF)
option(HINGEFIT_PRECOMPILE "Precompile headers, for a quicker first build" OFF)
option(HINGEFIT_WERROR "Treat compiler warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(GNUInstallDirs)
include(cmake/targets.cmake)
include(cmake/dependencies.cmake)
include(cmake/cuda.cmake)

add_subdirectory(kernels)
add_subdirectory(src)
if(HINGEFIT_INSTALL)
  include(cmake/install.cmake)
endif()

if(HINGEFIT_PYTHON)
  add_subdirectory(python)
endif()

if(HINGEFIT_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(HINGEFIT_BENCHMARKS)
  add_subdirectory(bench)
endif()
