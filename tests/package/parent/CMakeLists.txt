# A project that takes hingefit with FetchContent, and fails if that changes how its own code is built.
cmake_minimum_required(VERSION 3.25)
project(parent LANGUAGES CXX)
enable_testing()

include(FetchContent)
FetchContent_Declare(hingefit SOURCE_DIR ${CMAKE_CURRENT_SOURCE_DIR}/../../..)
FetchContent_MakeAvailable(hingefit)

if(CMAKE_BUILD_TYPE OR CMAKE_CXX_FLAGS OR CMAKE_CXX_STANDARD OR TARGET hingefit_cli OR TARGET api_test)
  message(FATAL_ERROR "hingefit set the parent's flags, or added its program or its tests")
endif()

add_executable(surrogate ${hingefit_SOURCE_DIR}/examples/surrogate.cpp)
target_link_libraries(surrogate PRIVATE hingefit::hingefit)
set_target_properties(surrogate PROPERTIES EXPORT_COMPILE_COMMANDS ON)

# Only to keep this test short.
target_compile_options(hingefit_cpu_kernels PRIVATE -O0)
set_source_files_properties(${hingefit_SOURCE_DIR}/src/model/model_file.cpp ${hingefit_SOURCE_DIR}/src/support/tensor_file.cpp
                            TARGET_DIRECTORY hingefit_model hingefit_support PROPERTIES COMPILE_OPTIONS -O0)
