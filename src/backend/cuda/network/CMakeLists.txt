target_sources(hingefit_cuda PRIVATE device_network.cpp device_stepper.cpp launches.cu)
