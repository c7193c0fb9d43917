hingefit_layer(support
  SOURCES
    aligned_floats.cpp
    calibration.cpp
    charset.cpp
    input_file.cpp
    mapping.cpp
    output_file.cpp
    ranks.cpp
    statistics.cpp
    tensor_file.cpp
    text.cpp
    thread_pool.cpp
    threads.cpp
    tuning.cpp
    unpack.cpp
  USES hwy::hwy hingefit::utf8proc hingefit::xxhash ICU::i18n ICU::uc LibArchive::LibArchive
       nlohmann_json::nlohmann_json Threads::Threads)

# Only the hints to vectorise; no OpenMP runtime is linked.
set_source_files_properties(statistics.cpp PROPERTIES COMPILE_OPTIONS -fopenmp-simd SKIP_PRECOMPILE_HEADERS ON)
# JSON is a small part of the running time, and would be a large part of the build time.
set_source_files_properties(calibration.cpp tensor_file.cpp PROPERTIES COMPILE_OPTIONS -O1 SKIP_PRECOMPILE_HEADERS ON)
