# A CUDA project that takes hingefit, and leaves the architectures to CMake or to its user.
cmake_minimum_required(VERSION 3.25)
project(cuda_parent LANGUAGES CXX CUDA)

set(own_architectures "${CMAKE_CUDA_ARCHITECTURES}")
add_subdirectory(../../.. hingefit)
if(NOT CMAKE_CUDA_ARCHITECTURES STREQUAL own_architectures)
  message(FATAL_ERROR "hingefit changed the parent's architectures")
endif()

add_executable(on_device ../../../examples/on_device.cu)
target_link_libraries(on_device PRIVATE hingefit::hingefit)
