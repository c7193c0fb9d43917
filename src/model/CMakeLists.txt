hingefit_layer(model
  SOURCES
    class_scores.cpp
    evaluate.cpp
    export/c_encoder.cpp
    export/c_header.cpp
    export/onnx.cpp
    export/onnx_encoder.cpp
    image.cpp
    inspect/chart.cpp
    inspect/formula.cpp
    inspect/plot.cpp
    inspect/polyline.cpp
    intervals.cpp
    jacobian.cpp
    jacobian_worker.cpp
    model.cpp
    model_file.cpp
    model_files.cpp
    network.cpp
    predict.cpp
    predictor.cpp
    spread.cpp
    synthetic.cpp
  USES hingefit_backend)
target_include_directories(hingefit_model SYSTEM PRIVATE ${protozero_INCLUDE_DIR})

# These have no loop that matters, and much to inline.
set_source_files_properties(export/c_encoder.cpp export/c_header.cpp export/onnx.cpp export/onnx_encoder.cpp
                            inspect/chart.cpp inspect/formula.cpp inspect/plot.cpp
                            PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)
set_source_files_properties(model_file.cpp PROPERTIES COMPILE_OPTIONS -O1 SKIP_PRECOMPILE_HEADERS ON)
