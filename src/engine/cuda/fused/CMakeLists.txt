target_sources(hingefit_cuda PRIVATE arrangement.cpp estimates.cpp fused.cpp launches.cu pass.cpp plans.cpp)
