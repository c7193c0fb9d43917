hingefit_layer(io
  SOURCES
    charset.cpp
    checkpoint_file.cpp
    csv/cells.cpp
    csv/dates.cpp
    csv/filler.cpp
    csv/footer.cpp
    csv/identifiers.cpp
    csv/layout.cpp
    csv/notation.cpp
    csv/reader.cpp
    csv/records.cpp
    csv/summaries.cpp
    csv/survey.cpp
    csv/walk.cpp
    data_file.cpp
    input_file.cpp
    mapping.cpp
    model_file.cpp
    npy.cpp
    output_file.cpp
    tensor_file.cpp
    unpack.cpp
  USES hingefit_core hingefit::xxhash ICU::i18n ICU::uc LibArchive::LibArchive
       FastFloat::fast_float nlohmann_json::nlohmann_json Threads::Threads)
# JSON is a small part of the running time, and would be a large part of the build time.
set_source_files_properties(model_file.cpp tensor_file.cpp PROPERTIES COMPILE_OPTIONS -O1 SKIP_PRECOMPILE_HEADERS ON)
