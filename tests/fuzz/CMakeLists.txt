add_library(fuzz_readers STATIC readers.cpp)
target_include_directories(fuzz_readers PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(fuzz_readers PUBLIC hingefit_train fixtures)
hingefit_test(properties SOURCES properties_test.cpp USES fuzz_readers)

# scripts/fuzz builds this, with clang.
add_executable(fuzzer EXCLUDE_FROM_ALL fuzzer.cpp)
target_link_libraries(fuzzer PRIVATE fuzz_readers "$<LINK_LIBRARY:WHOLE_ARCHIVE,hingefit_cuda>")
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
