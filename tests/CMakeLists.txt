find_package(GTest REQUIRED)
include(GoogleTest)

# hingefit_test(NAME SOURCES file... USES library... [CUDA library] [LABELS label...]) builds the GoogleTest
# program NAME_test, which CTest runs in one process. CUDA replaces hingefit_cuda.
function(hingefit_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "CUDA" "SOURCES;USES;LABELS")
  add_executable(${name}_test ${test_SOURCES})
  target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  # Optimising test code costs more build time than it saves.
  target_compile_options(${name}_test PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O0>)
  target_link_libraries(${name}_test PRIVATE hingefit_internal ${test_USES} GTest::gtest_main)
  if(test_CUDA)
    target_link_libraries(${name}_test PRIVATE "$<LINK_LIBRARY:WHOLE_ARCHIVE,${test_CUDA}>")
  elseif(NOT "hingefit" IN_LIST test_USES)
    target_link_libraries(${name}_test PRIVATE "$<LINK_LIBRARY:WHOLE_ARCHIVE,hingefit_cuda>")
  endif()
  add_test(NAME ${name} COMMAND ${name}_test)
  set_tests_properties(${name} PROPERTIES LABELS "${test_LABELS}")
endfunction()

add_subdirectory(conformance)
add_subdirectory(cuda)
add_subdirectory(fixtures)
add_subdirectory(fuzz)
add_subdirectory(io)
add_subdirectory(api)
add_subdirectory(cli)
