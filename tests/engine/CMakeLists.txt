hingefit_test(engine
  SOURCES cpu_plan_test.cpp crew_test.cpp reference_test.cpp steps_test.cpp threads_test.cpp
  USES hingefit_verify nlohmann_json::nlohmann_json)
target_compile_definitions(engine_test PRIVATE
  HINGEFIT_PYTORCH_RESULTS="${CMAKE_CURRENT_SOURCE_DIR}/pytorch_results.json")

hingefit_test(crew_thread_sanitizer SOURCES crew_test.cpp ${PROJECT_SOURCE_DIR}/src/core/crew.cpp USES hingefit_core)
target_compile_options(crew_thread_sanitizer_test PRIVATE -fsanitize=thread)
target_link_options(crew_thread_sanitizer_test PRIVATE -fsanitize=thread)
