# Only .cu files may include a .cuh: the emulated builds in tests/emulator recompile those and share the rest.
hingefit_layer(cuda
  SOURCES
    algorithms.cu
    all_reduce.cpp
    backend.cpp
    blas.cpp
    caller_link.cu
    card.cpp
    context.cpp
    device_engine.cpp
    device_inference.cpp
    device_parameters.cpp
    device_rows.cpp
    graph_engine.cpp
    own_rows.cpp
    plan.cpp
    planner.cpp
    row_staging.cpp
    streaming_engine.cpp
    update.cu
  USES hingefit_core hingefit_cuda_headers CUDA::cudart_static)

add_subdirectory(fused)
add_subdirectory(layered)
add_subdirectory(spread)
