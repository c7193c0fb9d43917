target_sources(hingefit_cuda PRIVATE
  batch.cpp forward.cpp gradients.cpp held_out.cpp launches.cu layered.cpp plan.cpp second_order.cpp)
