add_library(pytorch_results STATIC pytorch.cpp)
target_include_directories(pytorch_results PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_compile_definitions(pytorch_results PRIVATE
  HINGEFIT_PYTORCH_RESULTS="${CMAKE_CURRENT_SOURCE_DIR}/pytorch_results.json")
target_compile_options(pytorch_results PRIVATE -O0)
target_link_libraries(pytorch_results PUBLIC hingefit_verify nlohmann_json::nlohmann_json)

hingefit_test(conformance SOURCES cpu_test.cpp trial_test.cpp USES pytorch_results)
