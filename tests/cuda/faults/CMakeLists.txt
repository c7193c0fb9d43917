# Shows that the conformance tests notice real mistakes. Each fault is planted in a copy of one product file,
# and the test passes only if the conformance tests then complain in the expected way.
#
# IN is the file, in which REPLACE must occur. REBUILD is the source that includes it, if it is a header.
function(hingefit_planted_fault name)
  cmake_parse_arguments(PARSE_ARGV 1 fault "" "IN;REPLACE;WITH;REBUILD;BUILD;ORDER;TESTS;EXPECT" "")
  set(overlay ${CMAKE_CURRENT_BINARY_DIR}/${name})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${fault_IN})
  file(READ ${PROJECT_SOURCE_DIR}/${fault_IN} original)
  string(REGEX REPLACE "${fault_REPLACE}" "${fault_WITH}" planted "${original}")
  if(planted STREQUAL original)
    add_test(NAME fault_${name} COMMAND ${CMAKE_COMMAND} -E echo "${fault_IN} no longer holds ${fault_REPLACE}")
    set_tests_properties(fault_${name} PROPERTIES WILL_FAIL ON)
    return()
  endif()
  file(CONFIGURE OUTPUT ${overlay}/${fault_IN} CONTENT "@planted@" @ONLY)
  set(source ${overlay}/${fault_IN})
  if(fault_REBUILD)
    set(source ${PROJECT_SOURCE_DIR}/${fault_REBUILD})
  endif()
  set_source_files_properties(${source} PROPERTIES LANGUAGE CXX)

  # The rebuilt object comes first, so the linker never takes the sound one from the archive.
  set(engines hingefit_cuda_${fault_BUILD})
  add_executable(fault_${name} ${source})
  target_compile_options(fault_${name} PRIVATE -iquote${overlay} $<TARGET_PROPERTY:${engines},COMPILE_OPTIONS> -O0)
  target_link_libraries(fault_${name} PRIVATE cuda_gpu_tests hingefit_verify hingefit_backend ${engines} GTest::gtest_main)
  set_target_properties(fault_${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  add_test(NAME fault_${name} COMMAND ${CMAKE_COMMAND} -E env HINGEFIT_EMULATOR_ORDER=${fault_ORDER}
           TSAN_OPTIONS=halt_on_error=1 $<TARGET_FILE:fault_${name}> --gtest_filter=*Conformance.${fault_TESTS})
  set_tests_properties(fault_${name} PROPERTIES LABELS emulator PASS_REGULAR_EXPRESSION "${fault_EXPECT}")
endfunction()

hingefit_planted_fault(missing_barrier
  IN kernels/cuda/vectors.cuh REPLACE "sync_block\\(\\)(.\n  if \\(thread < lanes)" WITH "\\1"
  REBUILD src/backend/cuda/layered/launches.cu
  BUILD plain ORDER reversed TESTS Trains/layered_fp32 EXPECT "is off by")

hingefit_planted_fault(race
  IN kernels/cuda/vectors.cuh REPLACE "sync_block\\(\\)(.\n  if \\(threadIdx.x == 0)" WITH "\\1"
  REBUILD src/backend/cuda/update.cu
  # In this order the first warp runs last, so the results are right and only the sanitizer can object.
  BUILD tsan ORDER reversed TESTS Trains/layered_fp32 EXPECT "ThreadSanitizer: data race")

hingefit_planted_fault(wrong_leading_dimension
  IN src/backend/cuda/runtime/blas.cpp REPLACE "a\\.row_stride" WITH "b.row_stride"
  BUILD plain ORDER forward TESTS Trains/layered_fp32 EXPECT "is off by|emulator: cuBLAS")

hingefit_planted_fault(missing_wait
  IN src/backend/cuda/device_inference.cpp REPLACE "context_\\.wait\\(\\)" WITH ""
  BUILD plain ORDER forward TESTS Predicts/layered_fp32 EXPECT "outputs is off by")

hingefit_planted_fault(missing_copy_wait
  IN kernels/cuda/fused/row_feed.cuh REPLACE "wait_for_copies\\(\\)" WITH ""
  REBUILD src/backend/cuda/fused/deep_launches.cu
  BUILD plain ORDER forward TESTS Trains/fused_fp32 EXPECT "is off by")

hingefit_planted_fault(missing_fence
  IN kernels/cuda/fused/warpgroup/panel.cuh REPLACE "publish_to_matmuls\\(\\)" WITH ""
  REBUILD src/backend/cuda/fused/warpgroup_launches.cu
  BUILD plain ORDER forward TESTS Trains/fused_fp16 EXPECT "has not published")
