# Only .cu files may include a .cuh: the emulated builds in tests/emulator recompile those and share the rest.
hingefit_layer(cuda
  SOURCES
    backend.cpp
    caller_link.cu
    caller_rows.cpp
    device_engine.cpp
    device_inference.cpp
    device_parameters.cpp
    device_rows.cpp
    graph_engine.cpp
    own_rows.cpp
    pass.cpp
    plan/candidates.cpp
    plan/plan.cpp
    plan/planner.cpp
    row_maker.cu
    row_staging.cpp
    runtime/algorithms.cu
    runtime/all_reduce.cpp
    runtime/blas.cpp
    runtime/context.cpp
    runtime/gpu.cpp
    streaming_engine.cpp
    update.cu
  USES hingefit_data hingefit_cuda_headers CUDA::cudart_static)

add_subdirectory(encoder)
add_subdirectory(fused)
add_subdirectory(layered)
add_subdirectory(network)
add_subdirectory(spread)
add_subdirectory(tiled)
