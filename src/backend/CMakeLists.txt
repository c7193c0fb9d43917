hingefit_layer(backend
  SOURCES
    choice.cpp
    cpu/cpu_backend.cpp
    cpu/cpu_encoder.cpp
    cpu/cpu_engine.cpp
    cpu/cpu_inference.cpp
    cpu/cpu_network.cpp
    cpu/packing.cpp
    cpu/peak.cpp
    cpu/plan.cpp
    cpu/precise_pass.cpp
    host_network.cpp
    reference/reference_backend.cpp
    reference/reference_engine.cpp
    reference/row_encoder.cpp
    reference/row_pass.cpp
  USES hingefit_data hingefit_cpu_kernels)

# cuda_backend() is bound last: every program names hingefit_cuda, or the tests' emulated build of it.
if(HINGEFIT_HAS_CUDA)
  add_subdirectory(cuda)
else()
  hingefit_layer(cuda SOURCES no_cuda.cpp USES hingefit_data)
endif()
