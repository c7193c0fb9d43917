find_package(benchmark REQUIRED)

add_executable(predict_benchmark predict.cpp)
target_link_libraries(predict_benchmark PRIVATE hingefit hingefit_warnings benchmark::benchmark_main)

add_executable(cpu_kernels_benchmark cpu_kernels.cpp)
target_link_libraries(cpu_kernels_benchmark PRIVATE
  hingefit_bench "$<LINK_LIBRARY:WHOLE_ARCHIVE,hingefit_cuda>" benchmark::benchmark_main)

foreach(name read_csv network)
  add_executable(${name}_benchmark ${name}.cpp)
  target_link_libraries(${name}_benchmark PRIVATE hingefit hingefit_warnings)
endforeach()
if(HINGEFIT_HAS_CUDA)
  add_subdirectory(gpu)
endif()
