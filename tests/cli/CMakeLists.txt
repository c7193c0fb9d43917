hingefit_test(cli SOURCES commands_test.cpp safety_test.cpp real_files_test.cpp USES nlohmann_json::nlohmann_json)
target_compile_definitions(cli_test PRIVATE HINGEFIT_PROGRAM_DIR="$<TARGET_FILE_DIR:hingefit_cli>")
add_dependencies(cli_test hingefit_cli)

find_program(HINGEFIT_ONNX_PYTHON python3 PATHS ${PROJECT_SOURCE_DIR}/build-python/bin NO_DEFAULT_PATH)
foreach(name presenting pictures)
  if(NOT HINGEFIT_ONNX_PYTHON)
    hingefit_skipped_test(cli_${name} "it needs the Python packages that scripts/python-tools installs")
    continue()
  endif()
  add_test(NAME cli_${name} COMMAND ${HINGEFIT_ONNX_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.py)
  set_tests_properties(cli_${name} PROPERTIES
    ENVIRONMENT "HINGEFIT=$<TARGET_FILE:hingefit_cli>;NVCC=${CMAKE_CUDA_COMPILER}")
endforeach()
