# Sets HINGEFIT_HAS_CUDA, and turns on the CUDA language where it is true.
set(HINGEFIT_HAS_CUDA OFF)
if(NOT HINGEFIT_CUDA)
  return()
endif()

find_package(CUDAToolkit 13 QUIET)
if(NOT CUDAToolkit_FOUND OR NOT CUDAToolkit_NVCC_EXECUTABLE)
  message(STATUS "CUDA Toolkit 13 or later was not found: building for the CPU only")
  return()
endif()

if(NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
  set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
endif()
if(NOT CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  # Machine code for Turing, Ampere (which Ada runs too) and Hopper. Later cards compile the PTX on first use.
  set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90)
endif()
enable_language(CUDA)
set(HINGEFIT_HAS_CUDA ON)

set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)  # CMake knows this flag only from 3.25.2.
set(CMAKE_CUDA_EXTENSIONS OFF)
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_STANDARD_REQUIRED ON)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
# Named by the engines' target alone, so that the emulator can stand in for it.
set(CMAKE_CUDA_RUNTIME_LIBRARY None)

# Warpgroup products compile for sm_90a alone, whatever cards the rest is built for.
function(hingefit_compile_for_hopper target)
  set_target_properties(${target} PROPERTIES CUDA_ARCHITECTURES OFF)
  target_compile_options(${target} PRIVATE -gencode=arch=compute_90a,code=sm_90a)
endfunction()

add_library(hingefit_cuda_headers INTERFACE)
find_path(HINGEFIT_THRUST_DIR thrust/version.h HINTS ${CUDAToolkit_INCLUDE_DIRS} PATH_SUFFIXES cccl REQUIRED)
target_include_directories(hingefit_cuda_headers SYSTEM INTERFACE ${HINGEFIT_THRUST_DIR} ${CUDAToolkit_INCLUDE_DIRS})
target_compile_definitions(hingefit_cuda_headers INTERFACE HINGEFIT_CUDA_LIBRARY_DIR="${CUDAToolkit_LIBRARY_DIR}")
target_compile_options(hingefit_cuda_headers INTERFACE
  "$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr;$<$<BOOL:${HINGEFIT_WERROR}>:-Werror=all-warnings>>")
target_link_libraries(hingefit_cuda_headers INTERFACE ${CMAKE_DL_LIBS})
