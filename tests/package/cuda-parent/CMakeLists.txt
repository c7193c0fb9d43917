# A CUDA project that takes hingefit, and leaves the architectures to CMake or to its user.
cmake_minimum_required(VERSION 3.25)
project(cuda_parent LANGUAGES CXX CUDA)

set(own_architectures "${CMAKE_CUDA_ARCHITECTURES}")
add_subdirectory(../../.. hingefit)
if(NOT CMAKE_CUDA_ARCHITECTURES STREQUAL own_architectures)
  message(FATAL_ERROR "hingefit changed the parent's architectures")
endif()

add_executable(on_device ../../../examples/on_device.cu)
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)  # CMake knows this flag only from 3.25.2.
set_target_properties(on_device PROPERTIES CUDA_STANDARD 20 CUDA_EXTENSIONS OFF)
target_link_libraries(on_device PRIVATE hingefit::hingefit)
