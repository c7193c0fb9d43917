hingefit_layer(core
  SOURCES
    aligned_floats.cpp
    architecture.cpp
    binding.cpp
    dataset.cpp
    encoded_rows.cpp
    encoding.cpp
    fit_encoding.cpp
    model.cpp
    row_source.cpp
    schedule.cpp
    statistics.cpp
    table.cpp
    text.cpp
    tuning.cpp
  USES hingefit_cpu_kernels hingefit::utf8proc hingefit::xxhash)
