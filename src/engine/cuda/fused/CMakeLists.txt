target_sources(hingefit_cuda PRIVATE arrangement.cpp estimates.cpp fused.cpp launches.cu panels.cpp pass.cpp plans.cpp)

hingefit_layer(cuda_hopper SOURCES warpgroup_launches.cu USES hingefit_core hingefit_cuda_headers CUDA::cudart_static)
hingefit_compile_for_hopper(hingefit_cuda_hopper)
target_link_libraries(hingefit_cuda PRIVATE hingefit_cuda_hopper)
