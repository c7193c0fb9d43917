target_sources(hingefit_cuda PRIVATE estimates.cpp launches.cu plan.cpp schedule.cpp tiled.cpp)
