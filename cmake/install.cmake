include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/hingefit)
install(TARGETS hingefit EXPORT hingefit)
install(DIRECTORY include/hingefit TYPE INCLUDE)
install(EXPORT hingefit NAMESPACE hingefit:: FILE hingefit-config.cmake DESTINATION ${package_dir})
write_basic_package_version_file(hingefit-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/hingefit-config-version.cmake DESTINATION ${package_dir})
