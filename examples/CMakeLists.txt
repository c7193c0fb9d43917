# A project of its own: cmake -S examples -B build-examples -DCMAKE_PREFIX_PATH=WHERE_HINGEFIT_IS_INSTALLED
cmake_minimum_required(VERSION 3.25)
project(hingefit_examples LANGUAGES CXX)

find_package(hingefit REQUIRED)

foreach(name surrogate stream signed_distance oscillator)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE hingefit::hingefit)
endforeach()

find_package(CUDAToolkit QUIET)
if(CUDAToolkit_NVCC_EXECUTABLE)
  set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)  # CMake knows this flag only from 3.25.2.
  enable_language(CUDA)
  add_executable(on_device on_device.cu)
  set_target_properties(on_device PROPERTIES CUDA_STANDARD 20 CUDA_EXTENSIONS OFF)
  target_link_libraries(on_device PRIVATE hingefit::hingefit)
endif()
