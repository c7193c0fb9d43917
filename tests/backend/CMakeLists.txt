hingefit_test(backend
  SOURCES cpu_plan_test.cpp thread_pool_test.cpp reference_test.cpp steps_test.cpp threads_test.cpp
  USES pytorch_results)

hingefit_test(thread_pool_sanitizer SOURCES thread_pool_test.cpp ${PROJECT_SOURCE_DIR}/src/support/thread_pool.cpp USES hingefit_data)
target_compile_options(thread_pool_sanitizer_test PRIVATE -fsanitize=thread)
target_link_options(thread_pool_sanitizer_test PRIVATE -fsanitize=thread)
