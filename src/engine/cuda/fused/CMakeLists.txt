target_sources(hingefit_cuda PRIVATE arrangement.cpp estimates.cpp fused.cpp launches.cu panels.cpp pass.cpp plans.cpp)

# Warpgroup products compile for sm_90a alone, whatever cards the rest is built for.
hingefit_layer(cuda_hopper SOURCES warpgroup_launches.cu USES hingefit_core hingefit_cuda_headers)
set_target_properties(hingefit_cuda_hopper PROPERTIES CUDA_ARCHITECTURES OFF)
target_compile_options(hingefit_cuda_hopper PRIVATE -gencode=arch=compute_90a,code=sm_90a)
target_link_libraries(hingefit_cuda PRIVATE hingefit_cuda_hopper)
