set(check ${CMAKE_CURRENT_SOURCE_DIR}/check)
add_test(NAME package_installed COMMAND ${check} installed ${PROJECT_BINARY_DIR})
add_test(NAME package_fetched COMMAND ${check} fetched ${CMAKE_CURRENT_BINARY_DIR}/parent)
# The second builds the library again, so it should start first.
set_tests_properties(package_fetched PROPERTIES COST 1000)
set_tests_properties(package_installed package_fetched PROPERTIES LABELS package)

add_test(NAME docs COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/docs $<TARGET_FILE:hingefit_cli>)
