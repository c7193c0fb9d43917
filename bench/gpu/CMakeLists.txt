# hingefit_gpu_program(NAME REHEARSAL argument...) builds gpu_NAME from NAME.cpp. A test runs a copy of it on
# the emulator, only to show that it works.
function(hingefit_gpu_program name)
  cmake_parse_arguments(PARSE_ARGV 1 program "" "" "REHEARSAL")
  add_library(gpu_${name}_code OBJECT ${name}.cpp)
  target_link_libraries(gpu_${name}_code PUBLIC hingefit_model hingefit_bench hingefit_cuda_headers benchmark::benchmark)
  # The GPU does the work.
  target_compile_options(gpu_${name}_code PRIVATE -O0)

  add_executable(gpu_${name})
  target_link_libraries(gpu_${name} PRIVATE gpu_${name}_code $<LINK_LIBRARY:WHOLE_ARCHIVE,hingefit_cuda>)
  if(TARGET hingefit_cuda_plain)
    add_executable(gpu_${name}_emulated)
    target_link_libraries(gpu_${name}_emulated PRIVATE gpu_${name}_code $<LINK_LIBRARY:WHOLE_ARCHIVE,hingefit_cuda_plain>)
    add_test(NAME gpu_${name}_emulated COMMAND gpu_${name}_emulated ${program_REHEARSAL})
  endif()
endfunction()

hingefit_gpu_program(sweep REHEARSAL fp16 relu 16 1 3 8 1)
hingefit_gpu_program(kernels REHEARSAL "--benchmark_filter=/8/16/|-256-1/8/" --benchmark_min_time=0.000001)
hingefit_gpu_program(interfaces REHEARSAL 2)
