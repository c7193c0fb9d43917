set(check ${CMAKE_CURRENT_SOURCE_DIR}/check)
add_test(NAME package_installed COMMAND ${check} installed ${PROJECT_BINARY_DIR})
add_test(NAME package_fetched COMMAND ${check} fetched ${CMAKE_CURRENT_BINARY_DIR}/parent)
# The second builds the library again on every core, so it should start first.
set_tests_properties(package_fetched PROPERTIES COST 1000 PROCESSORS 2)
set_tests_properties(package_installed package_fetched PROPERTIES LABELS package)

if(HINGEFIT_HAS_CUDA)
  add_test(NAME package_cuda_parent COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/toolchains cuda-parent
           ${CMAKE_CURRENT_BINARY_DIR}/cuda-parent ${CMAKE_CUDA_COMPILER})
endif()

add_test(NAME docs COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/docs $<TARGET_FILE:hingefit_cli>)
