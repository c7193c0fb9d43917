if(NOT MPI_CXX_FOUND OR NOT MPIEXEC_EXECUTABLE)
  hingefit_skipped_test(distributed "MPI was not found")
  return()
endif()

add_executable(distributed_test distributed_test.cpp shares_test.cpp)
target_include_directories(distributed_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_compile_options(distributed_test PRIVATE -O0)
set(engines hingefit_cuda)
if(TARGET hingefit_fake_nccl)
  set(engines hingefit_cuda_plain)
  target_compile_definitions(distributed_test PRIVATE HINGEFIT_EMULATED)
endif()
target_link_libraries(distributed_test PRIVATE
  fixtures hingefit_model hingefit_train hingefit_verify MPI::MPI_CXX GTest::gtest $<LINK_LIBRARY:WHOLE_ARCHIVE,${engines}>)

add_test(NAME distributed_2 COMMAND ${MPIEXEC_EXECUTABLE} -n 2 $<TARGET_FILE:distributed_test> --gtest_brief=1)
add_test(NAME distributed_3 COMMAND ${MPIEXEC_EXECUTABLE} -n 3 $<TARGET_FILE:distributed_test> --gtest_brief=1)
add_test(NAME distributed_cli
  COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/cli_test.sh ${MPIEXEC_EXECUTABLE} $<TARGET_FILE:hingefit_cli>)
# Lets Open MPI run in a container: as root, with more ranks than cores, and on this machine alone.
set(environment
  OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
  PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe OMPI_MCA_hwloc_base_binding_policy=none
  OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_plm=isolated OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader
  OMPI_MCA_btl_vader_single_copy_mechanism=none)
set_tests_properties(distributed_2 distributed_3 distributed_cli PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 300)
