hingefit_test(cli SOURCES commands_test.cpp safety_test.cpp real_files_test.cpp USES nlohmann_json::nlohmann_json)
target_compile_definitions(cli_test PRIVATE HINGEFIT_PROGRAM_DIR="$<TARGET_FILE_DIR:hingefit_cli>")
add_dependencies(cli_test hingefit_cli)
