hingefit_layer(core
  SOURCES
    aligned_floats.cpp
    architecture.cpp
    binding.cpp
    census.cpp
    column_blocks.cpp
    crew.cpp
    dataset.cpp
    encoded_rows.cpp
    encoding.cpp
    epoch_rows.cpp
    fit_encoding.cpp
    label_codes.cpp
    model.cpp
    on_demand.cpp
    ranks.cpp
    row_source.cpp
    schedule.cpp
    statistics.cpp
    table.cpp
    text.cpp
    threads.cpp
    tuning.cpp
  USES hingefit_cpu_kernels hingefit::utf8proc hingefit::xxhash Threads::Threads)

# Only the hints to vectorise; no OpenMP runtime is linked.
set_source_files_properties(statistics.cpp PROPERTIES COMPILE_OPTIONS -fopenmp-simd SKIP_PRECOMPILE_HEADERS ON)
