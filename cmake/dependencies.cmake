find_package(fmt REQUIRED)
find_package(hwy REQUIRED)
find_package(Threads REQUIRED)
find_package(CLI11 REQUIRED)
find_package(FastFloat REQUIRED)
find_package(nlohmann_json REQUIRED)

# Debian's packages of these have no CMake files.
foreach(name lbfgs utf8proc xxhash)
  find_path(${name}_INCLUDE_DIR ${name}.h REQUIRED)
  find_library(${name}_LIBRARY ${name} REQUIRED)
  add_library(hingefit::${name} UNKNOWN IMPORTED)
  set_target_properties(hingefit::${name} PROPERTIES
    IMPORTED_LOCATION ${${name}_LIBRARY} INTERFACE_INCLUDE_DIRECTORIES ${${name}_INCLUDE_DIR})
endforeach()

option(HINGEFIT_MPI "Build --distributed, if MPI is found" ON)
if(HINGEFIT_MPI)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI QUIET COMPONENTS CXX)
endif()
