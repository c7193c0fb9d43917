target_sources(cuda_gpu_tests PRIVATE geometry_test.cpp tiled_test.cpp warpgroup_test.cpp)
target_sources(cuda_other_tests PRIVATE plan_test.cpp precision_test.cpp split_test.cpp)
