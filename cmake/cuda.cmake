# Sets HINGEFIT_HAS_CUDA, and turns on the CUDA language where it is true.
set(HINGEFIT_HAS_CUDA OFF)
if(NOT HINGEFIT_CUDA)
  return()
endif()

find_package(CUDAToolkit QUIET)
if(NOT CUDAToolkit_FOUND OR NOT CUDAToolkit_NVCC_EXECUTABLE)
  message(STATUS "No CUDA Toolkit was found: building for the CPU only")
  return()
elseif(CUDAToolkit_VERSION VERSION_LESS 12.4)
  message(WARNING "CUDA Toolkit ${CUDAToolkit_VERSION} is older than 12.4: building for the CPU only")
  return()
endif()

if(NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
  set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
endif()

# Where nobody has chosen, a parent project that enables CUDA leaves nvcc's own default in the cache.
get_property(origin CACHE CMAKE_CUDA_ARCHITECTURES PROPERTY HELPSTRING)
if(NOT CMAKE_CUDA_ARCHITECTURES)
  set(CMAKE_CUDA_ARCHITECTURES $ENV{CUDAARCHS})
elseif(origin STREQUAL "CUDA architectures" AND CMAKE_CUDA_ARCHITECTURES MATCHES "^(52|75)$"
       AND CMAKE_CUDA_ARCHITECTURES STREQUAL "$CACHE{CMAKE_CUDA_ARCHITECTURES}" AND NOT DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES "")
endif()
# The kernels do not compile for anything before Turing, which `all` includes in CUDA 12.
list(FILTER CMAKE_CUDA_ARCHITECTURES EXCLUDE REGEX "^(all.*|([3-6][0-9]|7[0-2])(-.*)?)$")
if(NOT CMAKE_CUDA_ARCHITECTURES)
  # Machine code for Turing, Ampere (which Ada runs too), Hopper and Blackwell. Other GPUs compile Hopper's PTX.
  set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90)
  if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)
    list(APPEND CMAKE_CUDA_ARCHITECTURES 100-real 120-real)
  endif()
endif()
message(STATUS "hingefit uses CUDA ${CUDAToolkit_VERSION}, for the architectures ${CMAKE_CUDA_ARCHITECTURES}")
enable_language(CUDA)
set(HINGEFIT_HAS_CUDA ON)

set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)  # CMake knows this flag only from 3.25.2.
set(CMAKE_CUDA_EXTENSIONS OFF)
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_STANDARD_REQUIRED ON)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
# Named by the engines' target alone, so that the emulator can stand in for it.
set(CMAKE_CUDA_RUNTIME_LIBRARY None)

# Warpgroup matmuls compile for sm_90a alone, whatever GPUs the rest is built for.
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
