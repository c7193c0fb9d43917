include(${CMAKE_CURRENT_LIST_DIR}/libraries.cmake)

# Headers only.
find_package(FastFloat REQUIRED)
find_package(nlohmann_json REQUIRED)
find_path(protozero_INCLUDE_DIR protozero/pbf_writer.hpp REQUIRED)

option(HINGEFIT_MPI "Build --distributed, if MPI is found" ON)
if(HINGEFIT_MPI)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI QUIET COMPONENTS CXX)
endif()
