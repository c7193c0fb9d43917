hingefit_layer(io
  SOURCES
    checkpoint_file.cpp
    csv/cells.cpp
    csv/filler.cpp
    csv/identifiers.cpp
    csv/layout.cpp
    csv/reader.cpp
    csv/records.cpp
    csv/survey.cpp
    csv/totals.cpp
    csv/walk.cpp
    data_file.cpp
    input_file.cpp
    model_file.cpp
    npy.cpp
    output_file.cpp
    tensor_file.cpp
  USES hingefit_core hingefit::xxhash FastFloat::fast_float nlohmann_json::nlohmann_json Threads::Threads)
# JSON is a small part of the running time, and would be a large part of the build time.
set_source_files_properties(model_file.cpp tensor_file.cpp PROPERTIES COMPILE_OPTIONS -O1)
