add_subdirectory(core)
add_subdirectory(io)
add_subdirectory(engine)
add_subdirectory(api)
add_subdirectory(export)
add_subdirectory(inspect)
add_subdirectory(verify)
add_subdirectory(train)
add_subdirectory(bench)

# One library of every layer. It is shared by default, so that a program needs none of their dependencies to link.
get_property(layers GLOBAL PROPERTY HINGEFIT_LAYERS)
if(BUILD_SHARED_LIBS OR NOT DEFINED BUILD_SHARED_LIBS)
  add_library(hingefit SHARED)
  set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)
  target_link_libraries(hingefit PRIVATE ${layers})
  target_link_options(hingefit PRIVATE LINKER:--version-script=${exports} LINKER:--no-undefined)
  set_target_properties(hingefit PROPERTIES LINK_DEPENDS ${exports})
else()
  add_library(hingefit STATIC)
  add_dependencies(hingefit ${layers})
  target_link_libraries(hingefit PRIVATE
    fmt::fmt hwy::hwy hingefit::lbfgs hingefit::utf8proc hingefit::xxhash Threads::Threads ${CMAKE_DL_LIBS})
  if(HINGEFIT_HAS_CUDA)
    target_link_libraries(hingefit PRIVATE CUDA::cudart_static)
  endif()
endif()
add_library(hingefit::hingefit ALIAS hingefit)
foreach(layer IN LISTS layers)
  target_sources(hingefit PRIVATE $<TARGET_OBJECTS:${layer}>)
endforeach()
target_include_directories(hingefit INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(hingefit INTERFACE cxx_std_20)
set_target_properties(hingefit PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  LINKER_LANGUAGE CXX
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

if(HINGEFIT_PROGRAM)
  add_subdirectory(cli)
endif()
