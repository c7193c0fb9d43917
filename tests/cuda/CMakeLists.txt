if(NOT HINGEFIT_HAS_CUDA)
  add_test(NAME cuda COMMAND ${CMAKE_COMMAND} -E echo "skipped: this build has no CUDA Toolkit")
  set_tests_properties(cuda PROPERTIES SKIP_REGULAR_EXPRESSION skipped)
  return()
endif()

# Tests that any card can run, real or emulated. They are compiled once and linked to each.
add_library(cuda_card_tests OBJECT conformance_test.cpp)
target_include_directories(cuda_card_tests PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_compile_options(cuda_card_tests PRIVATE -O0)
target_link_libraries(cuda_card_tests PUBLIC hingefit_verify hingefit_cuda_headers GTest::gtest)

hingefit_test(cuda_gpu USES cuda_card_tests LABELS gpu)
set_tests_properties(cuda_gpu PROPERTIES SKIP_REGULAR_EXPRESSION "no usable GPU")

option(HINGEFIT_EMULATOR "Also run the CUDA tests on the emulator" ON)
if(NOT HINGEFIT_EMULATOR)
  return()
endif()
add_subdirectory(../emulator ../emulator)

foreach(variant plain asan tsan)
  hingefit_test(cuda_${variant} USES cuda_card_tests CUDA hingefit_cuda_${variant} LABELS emulator)
endforeach()
