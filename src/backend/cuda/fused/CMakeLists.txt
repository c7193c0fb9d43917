target_sources(hingefit_cuda PRIVATE
  arrangement.cpp deep_launches.cu estimates.cpp fused.cpp narrow_launches.cu panels.cpp pass.cpp plans.cpp
  resident_launches.cu shallow_launches.cu work.cpp)

hingefit_layer(cuda_hopper SOURCES warpgroup_launches.cu USES hingefit_data hingefit_cuda_headers CUDA::cudart_static)
hingefit_compile_for_hopper(hingefit_cuda_hopper)
target_link_libraries(hingefit_cuda PRIVATE hingefit_cuda_hopper)

# Machine code for other GPUs alone does not load on Hopper, so its own kernels would never run.
set(hopper_can_load ${CMAKE_CUDA_ARCHITECTURES})
list(FILTER hopper_can_load EXCLUDE REGEX "^([78][0-9]-real|1[0-9][0-9].*)$")
if(NOT hopper_can_load AND NOT HINGEFIT_TESTS)
  target_compile_definitions(hingefit_cuda_hopper PRIVATE HINGEFIT_WITHOUT_HOPPER)
endif()
