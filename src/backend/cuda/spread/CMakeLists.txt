target_sources(hingefit_cuda PRIVATE arrangement.cpp launches.cu plan.cpp spread.cpp)
