hingefit_test(backend
  SOURCES cpu_plan_test.cpp thread_pool_test.cpp reference_test.cpp steps_test.cpp threads_test.cpp
  USES hingefit_verify nlohmann_json::nlohmann_json)
target_compile_definitions(backend_test PRIVATE
  HINGEFIT_PYTORCH_RESULTS="${CMAKE_CURRENT_SOURCE_DIR}/pytorch_results.json")

hingefit_test(thread_pool_sanitizer SOURCES thread_pool_test.cpp ${PROJECT_SOURCE_DIR}/src/support/thread_pool.cpp USES hingefit_data)
target_compile_options(thread_pool_sanitizer_test PRIVATE -fsanitize=thread)
target_link_options(thread_pool_sanitizer_test PRIVATE -fsanitize=thread)
