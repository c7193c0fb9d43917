# Sets HINGEFIT_HAS_CUDA, and turns on the CUDA language where it is true.
set(HINGEFIT_HAS_CUDA OFF)
