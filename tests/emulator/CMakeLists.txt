# The emulator, and the CUDA engines built for it: hingefit_cuda_plain, _asan (with UBSan) and _tsan.

add_library(hingefit_instructions STATIC instructions.cpp)
target_link_libraries(hingefit_instructions PUBLIC hingefit_internal hingefit_cuda_headers)
set_target_properties(hingefit_instructions PROPERTIES CXX_VISIBILITY_PRESET default)
target_compile_options(hingefit_instructions PRIVATE -O3 -fno-semantic-interposition)

if(NOT HINGEFIT_EMULATOR)
  return()
endif()

find_package(Boost REQUIRED COMPONENTS context CONFIG)

add_library(hingefit_emulator SHARED
  $<TARGET_OBJECTS:hingefit_instructions>
  emulator.cpp runtime_device.cpp runtime_memory.cpp runtime_streams.cpp threads.cpp warpgroups.cpp)
target_link_libraries(hingefit_emulator PUBLIC hingefit_internal hingefit_cuda_headers PRIVATE Boost::context)

add_library(hingefit_fake_cublas SHARED cublas.cpp)
target_link_libraries(hingefit_fake_cublas PUBLIC hingefit_emulator)
set_target_properties(hingefit_fake_cublas PROPERTIES OUTPUT_NAME cublas SOVERSION ${CUDAToolkit_VERSION_MAJOR})
# No test calls it by name, but it must be loaded before the product looks for the real one.
target_link_options(hingefit_fake_cublas INTERFACE LINKER:--no-as-needed)

set(fakes hingefit_fake_cublas)
find_file(HINGEFIT_NCCL_HEADER nccl.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
if(HINGEFIT_NCCL_HEADER)
  add_library(hingefit_fake_nccl SHARED nccl.cpp)
  target_link_libraries(hingefit_fake_nccl PUBLIC hingefit_emulator)
  set_target_properties(hingefit_fake_nccl PROPERTIES OUTPUT_NAME nccl SOVERSION 2)
  list(APPEND fakes hingefit_fake_nccl)
endif()

foreach(target hingefit_emulator ${fakes})
  set_target_properties(${target} PROPERTIES CXX_VISIBILITY_PRESET default)
  target_compile_options(${target} PRIVATE -O3 -g1 -fno-semantic-interposition)
endforeach()

# What compiles kernel source as C++, against the replacement for kernels/cuda/hardware.cuh.
add_library(hingefit_emulated INTERFACE)
target_compile_options(hingefit_emulated INTERFACE
  -iquote${CMAKE_CURRENT_SOURCE_DIR}/include -Wno-unknown-pragmas -fno-strict-aliasing)
target_compile_definitions(hingefit_emulated INTERFACE THRUST_DEVICE_SYSTEM=THRUST_DEVICE_SYSTEM_CPP)
target_link_libraries(hingefit_emulated INTERFACE hingefit_data ${fakes})

get_target_property(sources hingefit_cuda SOURCES)
get_target_property(directory hingefit_cuda SOURCE_DIR)
list(TRANSFORM sources PREPEND ${directory}/ REGEX "^[^/]")
set(kernel_sources ${sources} ${directory}/fused/warpgroup_launches.cu)
list(FILTER kernel_sources INCLUDE REGEX "\\.cu$")
set(host_sources ${sources})
list(FILTER host_sources INCLUDE REGEX "\\.cpp$")
set_source_files_properties(${kernel_sources} PROPERTIES LANGUAGE CXX)
set(host_objects "$<FILTER:$<TARGET_OBJECTS:hingefit_cuda>,INCLUDE,\\.cpp\\.o$>")

function(hingefit_emulated_engines variant sanitizers)
  add_library(hingefit_cuda_${variant} STATIC ${kernel_sources} ${ARGN})
  target_link_libraries(hingefit_cuda_${variant} PUBLIC hingefit_emulated)
  target_compile_options(hingefit_cuda_${variant} PRIVATE -O1 -g1 ${sanitizers})
  target_link_options(hingefit_cuda_${variant} INTERFACE ${sanitizers})
endfunction()

hingefit_emulated_engines(plain "" ${host_objects})
hingefit_emulated_engines(tsan -fsanitize=thread ${host_objects})
hingefit_emulated_engines(asan "-fsanitize=address,undefined;-fno-sanitize-recover=all" ${host_sources})
# These checks double the time that the kernels take to compile, and what they find there faults anyway.
target_compile_options(hingefit_cuda_asan PRIVATE -fno-sanitize=null,vptr,object-size,pointer-overflow)
# The host code takes no time to run, and most of the time to build.
set_source_files_properties(${host_sources} PROPERTIES COMPILE_OPTIONS -O0)

set_source_files_properties(../cuda/probe.cu ../cuda/hopper_probe.cu rules_test.cu PROPERTIES LANGUAGE CXX)
add_library(hingefit_emulated_probe OBJECT ../cuda/probe.cu ../cuda/hopper_probe.cu)
target_link_libraries(hingefit_emulated_probe PRIVATE hingefit_emulated)

hingefit_test(emulator_rules SOURCES rules_test.cu USES hingefit_emulated CUDA hingefit_cuda_asan LABELS emulator)
target_compile_options(emulator_rules_test PRIVATE -fsanitize=address)

hingefit_test(emulator_layouts SOURCES cute_test.cpp USES hingefit_instructions LABELS emulator)
find_path(HINGEFIT_CUTE_DIR cute/layout.hpp HINTS ${HINGEFIT_CUDA_TOOLS}/include)
if(HINGEFIT_CUTE_DIR)
  target_include_directories(emulator_layouts_test SYSTEM PRIVATE ${HINGEFIT_CUTE_DIR})
endif()
set_tests_properties(emulator_layouts PROPERTIES SKIP_REGULAR_EXPRESSION "CuTe was not found")
