add_subdirectory(core)
add_subdirectory(io)
add_subdirectory(engine)
add_subdirectory(api)
add_subdirectory(verify)
add_subdirectory(train)
add_subdirectory(bench)

# One shared library of every layer, so that a program needs none of their dependencies to link.
get_property(layers GLOBAL PROPERTY HINGEFIT_LAYERS)
add_library(hingefit SHARED)
add_library(hingefit::hingefit ALIAS hingefit)
foreach(layer IN LISTS layers)
  target_sources(hingefit PRIVATE $<TARGET_OBJECTS:${layer}>)
endforeach()
target_link_libraries(hingefit PRIVATE ${layers})
target_link_options(hingefit PRIVATE LINKER:--exclude-libs,ALL LINKER:--no-undefined)
target_include_directories(hingefit INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(hingefit INTERFACE cxx_std_20)
set_target_properties(hingefit PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  LINKER_LANGUAGE CXX LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
add_subdirectory(cli)
