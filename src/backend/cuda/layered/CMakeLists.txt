target_sources(hingefit_cuda PRIVATE
  batch.cpp forward.cpp held_out.cpp launches.cu layered.cpp plan.cpp weight_gradient.cpp)
