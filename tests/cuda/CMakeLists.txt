function(hingefit_skipped_test name reason)
  add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -E echo "skipped: ${reason}")
  set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION skipped)
endfunction()

if(NOT HINGEFIT_HAS_CUDA)
  hingefit_skipped_test(cuda "this build has no CUDA Toolkit")
  return()
endif()

option(HINGEFIT_EMULATOR "Also run the CUDA tests on the emulator" ON)
set(HINGEFIT_CUDA_TOOLS ${PROJECT_SOURCE_DIR}/build-tools CACHE PATH "Where scripts/cuda-tools put CuTe and cuobjdump")

add_subdirectory(../emulator ../emulator)

# Test code is compiled once, and linked to the real engines and to each emulated build.
function(hingefit_test_objects name)
  add_library(${name} OBJECT ${ARGN})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR}/tests)
  target_compile_options(${name} PRIVATE -O0)
  target_link_libraries(${name} PUBLIC hingefit_verify hingefit_cuda_headers GTest::gtest)
endfunction()
# These run in every thread order and under the sanitizers.
hingefit_test_objects(cuda_gpu_tests conformance_test.cpp)
# These run on a GPU, and once on the emulator.
hingefit_test_objects(cuda_other_tests instructions_test.cpp engines_test.cpp api_test.cpp network_test.cpp
                      on_device_test.cpp spread_test.cpp)
target_link_libraries(cuda_other_tests PUBLIC hingefit_model hingefit_train fixtures pytorch_results)

add_subdirectory(fused)

add_library(cuda_hopper_probe OBJECT hopper_probe.cu)
target_link_libraries(cuda_hopper_probe PRIVATE hingefit_data hingefit_cuda_headers)
hingefit_compile_for_hopper(cuda_hopper_probe)

hingefit_test(cuda_gpu SOURCES probe.cu overlap_test.cpp
              USES cuda_other_tests cuda_gpu_tests cuda_hopper_probe hingefit_instructions LABELS gpu)
set_tests_properties(cuda_gpu PROPERTIES SKIP_REGULAR_EXPRESSION "no usable GPU")

find_program(HINGEFIT_CUOBJDUMP cuobjdump HINTS ${CUDAToolkit_BIN_DIR} ${HINGEFIT_CUDA_TOOLS}/bin)
find_package(Python3 3.10 QUIET)
if(HINGEFIT_CUOBJDUMP AND Python3_FOUND)
  add_test(NAME cuda_machine_code COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/machine_code.py
           ${HINGEFIT_CUOBJDUMP} $<TARGET_FILE:hingefit_cuda> $<TARGET_FILE:hingefit_cuda_hopper>)
else()
  hingefit_skipped_test(cuda_machine_code "it needs Python and cuobjdump, which scripts/cuda-tools installs")
endif()

if(NOT HINGEFIT_EMULATOR)
  return()
endif()

hingefit_test(cuda_plain
  SOURCES device_choice_test.cpp overhead_test.cpp planner_test.cpp real_size_test.cpp tune_test.cpp
  USES cuda_other_tests cuda_gpu_tests hingefit_bench hingefit_emulated_probe
  CUDA hingefit_cuda_plain LABELS emulator)
hingefit_test(cuda_asan SOURCES host_test.cpp fused/small_gpu_test.cpp USES cuda_gpu_tests CUDA hingefit_cuda_asan LABELS emulator)
hingefit_test(cuda_tsan USES cuda_gpu_tests CUDA hingefit_cuda_tsan LABELS emulator)
# The sanitizers are slow. bf16 has fp16's accesses and barriers, and tf32 has fp32's.
set_property(TEST cuda_asan cuda_tsan APPEND PROPERTY ENVIRONMENT GTEST_FILTER=-*_bf16:*_tf32)
foreach(variant asan tsan)
  add_test(NAME cuda_${variant}_shuffled COMMAND cuda_${variant}_test --gtest_filter=*Conformance.Trains/*fp16)
  set_tests_properties(cuda_${variant}_shuffled PROPERTIES
    LABELS emulator ENVIRONMENT HINGEFIT_EMULATOR_ORDER=shuffled)
endforeach()

foreach(order reversed shuffled)
  add_test(NAME cuda_plain_${order}
           COMMAND cuda_plain_test --gtest_filter=*Conformance*:*Geometries*:*Warpgroups*:*Paths.*-*_bf16:*_tf32)
  set_tests_properties(cuda_plain_${order} PROPERTIES LABELS emulator ENVIRONMENT HINGEFIT_EMULATOR_ORDER=${order})
endforeach()

# Plans depend on the GPU. The other runs have a tiny one, so that blocks take several tiles.
set_property(TEST cuda_plain APPEND PROPERTY ENVIRONMENT HINGEFIT_EMULATOR_GPU=h100)
set(filter_rtx4090 *Conformance*_fp32)  # Its plans take multiply-adds.
set(filter_rtx5090 *Conformance.Trains/*fp16)
foreach(gpu rtx4090 rtx5090)
  add_test(NAME cuda_plain_${gpu} COMMAND cuda_plain_test --gtest_filter=${filter_${gpu}})
  set_tests_properties(cuda_plain_${gpu} PROPERTIES LABELS emulator ENVIRONMENT HINGEFIT_EMULATOR_GPU=${gpu})
endforeach()
set_property(TEST cuda_asan_shuffled cuda_tsan_shuffled APPEND PROPERTY ENVIRONMENT HINGEFIT_EMULATOR_GPU=laptop)

add_subdirectory(faults)
