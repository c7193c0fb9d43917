find_package(CLI11 REQUIRED)

add_executable(hingefit_cli
  bench.cpp
  console.cpp
  evaluate.cpp
  interruption.cpp
  json_output.cpp
  main.cpp
  model_commands.cpp
  options.cpp
  paths.cpp
  predict.cpp
  sweep.cpp
  synth.cpp
  train.cpp
  training_command.cpp
  tune.cpp
  verify.cpp)
target_link_libraries(hingefit_cli PRIVATE
  hingefit hingefit_warnings fmt::fmt CLI11::CLI11 nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
target_compile_definitions(hingefit_cli PRIVATE HINGEFIT_VERSION="${PROJECT_VERSION}")
# Only predict has a loop that matters, and the two libraries are slow to optimise.
set_source_files_properties(main.cpp json_output.cpp model_commands.cpp PROPERTIES COMPILE_OPTIONS -O0)

file(RELATIVE_PATH path_to_library ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(hingefit_cli PROPERTIES
  OUTPUT_NAME hingefit RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin INSTALL_RPATH $ORIGIN/${path_to_library})

if(MPI_CXX_FOUND)
  add_library(hingefit_mpi MODULE mpi_plugin.cpp)
  target_include_directories(hingefit_mpi PRIVATE ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(hingefit_mpi PRIVATE hingefit_warnings MPI::MPI_CXX)
  set_target_properties(hingefit_mpi PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib INSTALL_RPATH_USE_LINK_PATH ON)
  add_dependencies(hingefit_cli hingefit_mpi)
  set_property(TARGET hingefit_cli APPEND PROPERTY BUILD_RPATH ${PROJECT_BINARY_DIR}/lib)
endif()
